#include "preload/writer/base/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

unsigned ht_usable_cores(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
								: (unsigned)get_nprocs();
}

/* Reads the first line that begins with the prefix, without its newline. */
static bool read_line(const char *path, const char *prefix, char line[static PATH_MAX])
{
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	bool is_found = false;
	while (!is_found && fgets(line, PATH_MAX, file))
		is_found = strncmp(line, prefix, strlen(prefix)) == 0;
	fclose(file);
	if (is_found)
		line[strcspn(line, "\n")] = '\0';
	return is_found;
}

/* The file holds "max", or an amount. In cpu.max, the period for which that is follows. */
static void apply_limit(uint64_t *limit, const char *root, const char *group, const char *name)
{
	char path[2 * PATH_MAX], line[PATH_MAX], *rest;
	snprintf(path, sizeof(path), "%s%s/%s", root, group, name);
	if (!read_line(path, "", line))
		return;
	uint64_t amount = strtoull(line, &rest, 10), period = strtoull(rest, NULL, 10);
	if (amount)
		*limit = MIN(*limit, period ? howmany(amount, period) : amount);
}

void ht_apply_cgroup_limits(struct ht_shared_limits *limits, const char *membership,
			    const char *root)
{
	static const char prefix[] = "0::";
	char line[PATH_MAX];
	if (!read_line(membership, prefix, line))
		return;
	for (char *group = line + strlen(prefix), *end = strchr(group, '\0'); end;
	     end = strrchr(group, '/')) {
		*end = '\0';
		apply_limit(&limits->cores, root, group, "cpu.max");
		apply_limit(&limits->tasks, root, group, "pids.max");
	}
}

static uint64_t resource_limit(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
										   : UINT64_MAX;
}

struct ht_shared_limits ht_shared_limits(void)
{
	uint64_t address_bytes = resource_limit(RLIMIT_AS),
		 data_bytes = resource_limit(RLIMIT_DATA);
	struct ht_shared_limits limits = { ht_usable_cores(), resource_limit(RLIMIT_NPROC),
					   MIN(address_bytes, data_bytes) };
	ht_apply_cgroup_limits(&limits, "/proc/self/cgroup", "/sys/fs/cgroup");
	return limits;
}
