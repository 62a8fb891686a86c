#include "preload/writer/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/compiler.h"

enum {
	READ_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC
};

void ht_traced_process_init(struct ht_traced_process *process, int lifeline_fd, int proc_fd)
{
	int maps_fd = openat(proc_fd, "maps", READ_FLAGS);
	*process = (struct ht_traced_process){ lifeline_fd, proc_fd,
					       openat(proc_fd, "statm", READ_FLAGS),
					       maps_fd < 0 ? NULL : fdopen(maps_fd, "r") };
}

bool ht_traced_process_is_gone(const struct ht_traced_process *process)
{
	return fcntl(process->lifeline_fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

struct ht_page_counts ht_traced_process_pages(const struct ht_traced_process *process)
{
	enum {
		RESIDENT = 1,
		SHARED = 2,
		DATA = 5
	};
	char text[160], *rest = text;
	ssize_t size = pread(process->statm_fd, text, sizeof(text) - 1, 0);
	/* After an exec the same descriptor describes the next program. */
	text[size > 0 && !ht_traced_process_is_gone(process) ? size : 0] = '\0';
	uint64_t fields[DATA + 1];
	for (size_t i = 0; i < HT_COUNT(fields); i++)
		fields[i] = strtoull(rest, &rest, 10);
	return (struct ht_page_counts){ fields[RESIDENT], fields[RESIDENT] - fields[SHARED],
					fields[DATA] };
}

bool ht_traced_thread_is_runnable(const struct ht_traced_process *process, uint32_t tid)
{
	char path[32], text[64] = { 0 };
	snprintf(path, sizeof(path), "task/%" PRIu32 "/stat", tid);
	HT_AUTO_CLOSE int fd = openat(process->proc_fd, path, READ_FLAGS);
	/* The state follows the name, which may hold brackets itself. */
	const char *name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	return name_end && strncmp(name_end, ") R", 3) == 0;
}

/* The program may have another root than we do. */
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
	if (!process->maps)
		return false;
	/* Discards what stdio has buffered, which is out of date. */
	fflush(process->maps);
	rewind(process->maps);
	HT_AUTO_FREE char *line = NULL;
	for (size_t capacity = 0; getline(&line, &capacity, process->maps) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		if (address >= end)
			continue;
		const char *name = strchr(rest, '/');
		if (address < start || !name)
			return false;
		snprintf(range, 48, "map_files/%" PRIx64 "-%" PRIx64, start, end);
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, "\n"), name);
		return true;
	}
	return false;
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

	/* The loader names the vDSO without a slash, and it has no file. */
	char range[48];
	if (!find_mapping(process, module->start, range, path)) {
		/* The shim has made the executable's name look relative. */
		if (strncmp(name, ".//", 3) == 0)
			snprintf(path, PATH_MAX, "%s", name + 2);
		return strchr(path, '/') ? open_as_program(process, path) : -1;
	}
	if (is_executable_at(process, path))
		fd = openat(process->proc_fd, "exe", READ_FLAGS);
	bool is_deleted = strip_deleted_mark(path);
	if (fd < 0 && !is_deleted)
		fd = open_as_program(process, path);
	if (fd < 0) /* Only a privileged user may. */
		fd = openat(process->proc_fd, range, READ_FLAGS);
	return fd < 0 ? open_as_program(process, name) : fd;
}
