#include "preload/launcher/scan.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/figure.h"
#include "common/proc/maps.h"
#include "preload/launcher/base/say.h"
#include "preload/protocol/protocol.h"

#define SHARED_NAME "/memfd:heaptrace (deleted)"

enum {
	RECHECK_NS = 100000000
};

/* Its own files are empty once its main thread has ended, so this asks each thread. */
static struct ht_error *read_maps(pid_t pid, struct ht_maps *maps)
{
	char path[NAME_MAX + 32];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *threads = opendir(path);
	if (!threads)
		return ht_error_create("there is no such process");
	int errnum = ESRCH;
	for (const struct dirent *entry; errnum == ESRCH && (entry = readdir(threads));) {
		snprintf(path, sizeof(path), "%s/maps", entry->d_name);
		FILE *file = *entry->d_name == '.' ? NULL : ht_proc_open(dirfd(threads), path);
		errnum = file ? ht_maps_read(maps, file) : errno == EACCES ? EACCES : ESRCH;
		if (file)
			fclose(file);
	}
	closedir(threads);
	if (errnum == EACCES)
		return ht_error_create(
			"its memory is closed to you; run this as its user or as root");
	return errnum ? ht_error_from_errno(errnum, "cannot list its mappings") : NULL;
}

static bool is_shared_memory(const struct ht_maps *maps, const struct stat *file)
{
	for (size_t i = 0; i < maps->entries.count; i++) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		if (entry->inode == file->st_ino &&
		    strcmp(ht_maps_name(maps, entry), SHARED_NAME) == 0)
			return file->st_size >= HT_CONTROL_BYTES;
	}
	return false;
}

/* The program has no descriptor of the shared memory, but its writer has. Returns -1 if none does.
 */
static int open_shared_memory(const struct ht_maps *maps)
{
	DIR *processes = opendir("/proc");
	int fd = -1;
	for (const struct dirent *entry; processes && fd < 0 && (entry = readdir(processes));) {
		char path[NAME_MAX + 32], target[sizeof(SHARED_NAME) + 1] = "";
		struct stat file;
		snprintf(path, sizeof(path), "%s/fd/%d", entry->d_name,
			 HT_WRITER_FIRST_FD + HT_FD_SHARED);
		if (readlinkat(dirfd(processes), path, target, sizeof(SHARED_NAME)) > 0 &&
		    strcmp(target, SHARED_NAME) == 0 &&
		    fstatat(dirfd(processes), path, &file, 0) == 0 && is_shared_memory(maps, &file))
			fd = openat(dirfd(processes), path, O_RDWR | O_CLOEXEC);
	}
	if (processes)
		closedir(processes);
	return fd;
}

/* The writer sees the request at its next tick. */
static struct ht_error *ask(struct ht_control *control, struct ht_scan_result *result)
{
	struct ht_scan_request *shared = &control->scan.from_launcher;
	if (control->version != HT_PROTOCOL_VERSION)
		return ht_error_create(
			"another version of heaptrace is tracing it; restart it with this one");
	uint32_t ticket = ++shared->request.asked;
	for (uint32_t answered; (int32_t)((answered = shared->request.answered) - ticket) < 0;) {
		if (!ht_alive_mutex_is_held(control))
			return ht_error_create("its recording has ended");
		syscall(SYS_futex, &shared->request.answered, FUTEX_WAIT, answered,
			&(struct timespec){ 0, RECHECK_NS });
	}
	*result = shared->result;
	result->obstacle[sizeof(result->obstacle) - 1] = '\0';
	return result->is_valid ? NULL : ht_error_create("%s", result->obstacle);
}

static struct ht_error *scan(pid_t pid, struct ht_scan_result *result)
{
	struct ht_maps maps = { 0 };
	struct ht_error *error = read_maps(pid, &maps);
	HT_AUTO_CLOSE int fd = error ? -1 : open_shared_memory(&maps);
	ht_maps_deinit(&maps);
	if (error)
		return error;
	if (fd < 0)
		return ht_error_create("it is not being traced, or its writer is another user's; "
				       "start it under heaptrace");
	/* There is one place for the answer, so launchers take turns. */
	struct ht_control *control =
		flock(fd, LOCK_EX) == 0
			? mmap(NULL, HT_CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			: MAP_FAILED;
	if (control == MAP_FAILED)
		return ht_error_from_errno(errno, "cannot reach its writer");
	error = ask(control, result);
	munmap(control, HT_CONTROL_BYTES);
	return error;
}

struct ht_error *ht_scan_process(pid_t pid, bool quiet)
{
	struct ht_scan_result result = { 0 };
	struct ht_error *cause = scan(pid, &result);
	if (cause) {
		struct ht_error *error = ht_error_create("cannot scan %d: %s", pid, cause->message);
		ht_error_destroy(cause);
		return error;
	}
	if (quiet)
		return NULL;
	ht_say("scanned %d at %.3f s, with a pause of %.1f ms: %s unreachable in %s block%s", pid,
	       (double)result.time_ms / 1000, (double)result.pause_us / 1000,
	       ht_format_bytes((int64_t)result.unreachable_bytes).text,
	       ht_format_count((int64_t)result.unreachable_blocks).text,
	       result.unreachable_blocks == 1 ? "" : "s");
	ht_say("to see what holds the rest, run heaptrace-analyze --holders on its recording");
	return NULL;
}
