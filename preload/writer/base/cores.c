#include "preload/writer/base/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

unsigned ht_usable_cores(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
								: CPU_SETSIZE;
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

/* cpu.max holds the time that the group may use, or "max", and the period in which it may. */
static unsigned quota_of(const char *root, const char *group)
{
	char path[2 * PATH_MAX], line[PATH_MAX], *rest;
	snprintf(path, sizeof(path), "%s%s/cpu.max", root, group);
	if (!read_line(path, "", line))
		return UINT_MAX;
	unsigned long time = strtoul(line, &rest, 10), period = strtoul(rest, NULL, 10);
	return time && period ? (unsigned)MIN(howmany(time, period), UINT_MAX) : UINT_MAX;
}

unsigned ht_core_quota(const char *membership, const char *root)
{
	static const char prefix[] = "0::";
	char line[PATH_MAX];
	if (!read_line(membership, prefix, line))
		return UINT_MAX;
	char *group = line + strlen(prefix);
	unsigned least = quota_of(root, group);
	for (char *slash; (slash = strrchr(group, '/'));) {
		*slash = '\0';
		unsigned quota = quota_of(root, group);
		least = MIN(least, quota);
	}
	return least;
}
