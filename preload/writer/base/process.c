#include "preload/writer/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/compiler.h"
#include "preload/writer/base/failure.h"

enum {
	READ_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC
};

void ht_traced_process_init(struct ht_traced_process *process, int lifeline_fd, int proc_fd)
{
	*process = (struct ht_traced_process){ .lifeline_fd = lifeline_fd,
					       .proc_fd = proc_fd,
					       .statm_fd = openat(proc_fd, "statm", READ_FLAGS),
					       .maps = ht_proc_open(proc_fd, "maps") };
}

bool ht_traced_process_is_gone(const struct ht_traced_process *process)
{
	/* The kernel refuses this seal while anyone has the file mapped for writing. */
	return fcntl(process->lifeline_fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

struct ht_proc_statm ht_traced_process_pages(const struct ht_traced_process *process)
{
	struct ht_proc_statm pages = ht_proc_statm_read(process->statm_fd);
	/* After an exec the same descriptor describes the next program. */
	return ht_traced_process_is_gone(process) ? (struct ht_proc_statm){ 0 } : pages;
}

bool ht_read_traced_maps(struct ht_maps *maps, FILE *file)
{
	int errnum = ht_maps_read(maps, file);
	ht_check_memory(errnum != ENOMEM);
	return errnum == 0;
}

bool ht_traced_thread_is_runnable(const struct ht_traced_process *process, uint32_t tid)
{
	char path[32];
	snprintf(path, sizeof(path), "task/%" PRIu32 "/stat", tid);
	return ht_proc_stat_state(process->proc_fd, path) == 'R';
}

/* Opens what path means to the program, whose root, directory and descriptors are not ours. */
static int open_as_program(const struct ht_traced_process *process, const char *path)
{
	static const struct {
		const char *prefix;
		const char *within_proc;
	} views[] = {
		{ "/proc/self/", "" }, { "/dev/fd/", "fd/" }, { "/", "root/" }, { "", "cwd/" }
	};
	size_t view = 0;
	while (strncmp(path, views[view].prefix, strlen(views[view].prefix)) != 0)
		view++;

	char translated[PATH_MAX + 8];
	snprintf(translated, sizeof(translated), "%s%s", views[view].within_proc,
		 path + strlen(views[view].prefix));
	int fd = openat(process->proc_fd, translated, READ_FLAGS);
	bool means_the_same_to_us = view >= 2;
	return fd < 0 && means_the_same_to_us ? open(path, READ_FLAGS) : fd;
}

/* Finds the file that is mapped at address. `range` is its name in map_files. */
static bool find_mapping(const struct ht_traced_process *process, uint64_t address,
			 char range[static 48], char path[static PATH_MAX])
{
	static struct ht_maps maps;
	if (ht_maps_read_until(&maps, process->maps, address) != 0)
		return false;
	const struct ht_maps_entry *entry = ht_maps_find(&maps, address);
	const char *name = entry ? strchr(ht_maps_name(&maps, entry), '/') : NULL;
	if (!name)
		return false;
	snprintf(range, 48, "map_files/%" PRIx64 "-%" PRIx64, entry->start, entry->end);
	snprintf(path, PATH_MAX, "%s", name);
	return true;
}

static bool strip_deleted_mark(char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path);
	if (length < strlen(mark) || strcmp(path + length - strlen(mark), mark) != 0)
		return false;
	path[length - strlen(mark)] = '\0';
	return true;
}

static bool is_executable_at(const struct ht_traced_process *process, const char *mapped_path)
{
	char executable[PATH_MAX] = { 0 };
	return readlinkat(process->proc_fd, "exe", executable, sizeof(executable) - 1) > 0 &&
	       strcmp(executable, mapped_path) == 0;
}

int ht_traced_process_open_module(const struct ht_traced_process *process,
				  const struct ht_module_change *module, char path[static PATH_MAX])
{
	const char *name = module->name;
	snprintf(path, PATH_MAX, "%s", name);
	bool is_lasting_name = *name == '/' && strncmp(name, "/proc/", 6) != 0 &&
			       strncmp(name, "/dev/fd/", 8) != 0;
	int fd = is_lasting_name ? open_as_program(process, name) : -1;
	if (fd >= 0)
		return fd;

	char range[48];
	if (!find_mapping(process, module->start, range, path)) {
		/* The shim puts "./" before the executable's path, so that maps is tried first. */
		if (strncmp(name, ".//", 3) == 0)
			snprintf(path, PATH_MAX, "%s", name + 2);
		/* The loader names the vDSO without a slash, and it has no file. */
		return strchr(path, '/') ? open_as_program(process, path) : -1;
	}
	if (is_executable_at(process, path))
		fd = openat(process->proc_fd, "exe", READ_FLAGS);
	bool is_deleted = strip_deleted_mark(path);
	if (fd < 0 && !is_deleted)
		fd = open_as_program(process, path);
	if (fd < 0) /* Only a privileged user may open what is in map_files. */
		fd = openat(process->proc_fd, range, READ_FLAGS);
	return fd < 0 ? open_as_program(process, name) : fd;
}
