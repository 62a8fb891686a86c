#include "preload/writer/base/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/compiler.h"
#include "common/base/index_map.h"
#include "common/proc/status.h"
#include "preload/protocol/journal.h"
#include "preload/writer/base/clock.h"

#define WARNING_TAG "#warning "

enum {
	MAX_WARNINGS = 64
};

static _Atomic int journal_fd = -1;
static struct ht_journal_entry identity;
static struct ht_worker_usage naming;

static void append(const struct ht_journal_entry *entry)
{
	if (journal_fd >= 0 && write(journal_fd, entry, sizeof(*entry)) != sizeof(*entry))
		journal_fd = -1;
}

/* The path holds the launcher's pid, which is reused if a traced child outlives the launcher. */
static bool is_journal(const char *path)
{
	static const char expected[] = "/memfd:" HT_JOURNAL_NAME " (deleted)";
	char target[sizeof(expected) + 1] = "";
	return readlink(path, target, sizeof(expected)) > 0 && strcmp(target, expected) == 0;
}

/* Whatever the variable names, only a file with the mode that the launcher gives it is written. */
static int open_public_journal(const char *path, int flags)
{
	struct stat status;
	if (lstat(path, &status) != 0 || status.st_mode != (S_IFREG | 0622))
		return -1;
	return open(path, flags | O_NOFOLLOW);
}

static void open_journal(int32_t pid)
{
	const int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	const char *path = getenv(HT_JOURNAL_VARIABLE);
	if (path && is_journal(path))
		journal_fd = open(path, flags);
	if (journal_fd < 0 && (path = getenv(HT_PUBLIC_JOURNAL_VARIABLE)))
		journal_fd = open_public_journal(path, flags);
	identity = (struct ht_journal_entry){ .pid = pid };
	if (journal_fd < 0)
		return;
	identity.pid_namespace = ht_own_pid_namespace();
	identity.writer = ht_writer_number(ht_now_ns(), (uint32_t)getpid());
	fcntl(journal_fd, F_SETLK,
	      &(struct flock){ .l_type = F_WRLCK, .l_start = (off_t)identity.writer, .l_len = 1 });
}

void ht_journal_begin(const struct ht_start *start, const char *path, bool is_rotated)
{
	open_journal(start->pid);
	struct stat file;
	identity.kind = HT_JOURNAL_BEGIN;
	identity.inode = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? file.st_ino : 0;
	identity.is_child = start->role == HT_ROLE_CHILD;
	identity.is_following = start->following;
	identity.is_rotated = is_rotated;
	identity.sample_bytes = start->sample_bytes;
	memcpy(identity.program, start->program, sizeof(identity.program) - 1);
	snprintf(identity.text, sizeof(identity.text), "%s", path);
	append(&identity);
}

void ht_journal_note_part(int fd)
{
	struct stat file;
	identity.inode = fstat(fd, &file) == 0 ? file.st_ino : 0;
}

void ht_journal_count_naming(struct ht_worker_usage usage)
{
	naming = usage;
}

static uint64_t microseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

void ht_journal_totals(const struct ht_control *control, struct ht_heap_totals totals,
		       uint64_t peak_resident_pages, const struct ht_scan_result *scan)
{
	if (journal_fd < 0)
		return;
	struct rusage usage = { 0 };
	getrusage(RUSAGE_SELF, &usage);
	struct ht_journal_entry entry = identity;
	entry.kind = HT_JOURNAL_TOTALS;
	entry.ended_by_exec = control->ending == HT_ENDING_EXEC;
	entry.ended_by_exit = control->ending == HT_ENDING_EXIT;
	entry.is_partial = control->heap_is_partial;
	entry.allocations = totals.allocations;
	entry.temporary = totals.temporary;
	entry.peak_bytes = totals.peak_bytes;
	entry.live_bytes = totals.live_bytes;
	entry.is_scanned = scan->is_valid;
	entry.unreachable_bytes = scan->unreachable_bytes;
	entry.unreachable_blocks = scan->unreachable_blocks;
	entry.peak_rss_bytes = peak_resident_pages * (uint64_t)sysconf(_SC_PAGESIZE);
	entry.children = control->children;
	entry.lost_events = control->lost_events;
	entry.writer_cpu_us = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
	/* getrusage's figure would include the program, whose address space we had until exec. */
	entry.writer_peak_rss_bytes =
		ht_proc_status_read(AT_FDCWD, "/proc/self/status").peak_resident_bytes;
	entry.writer_cpu_us += naming.cpu_ns / 1000;
	entry.writer_peak_rss_bytes += naming.peak_resident_bytes;
	append(&entry);
}

void ht_journal_warnings(const char *text, size_t size)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Guards `sent`. */
	static struct ht_index_map sent; /* By hash. Each part of a recording repeats them. */
	const char *end = text + size;
	pthread_mutex_lock(&mutex);
	for (const char *line = text, *next;
	     journal_fd >= 0 && sent.count < MAX_WARNINGS && line < end &&
	     (line = memchr(line, '#', (size_t)(end - line))) &&
	     (next = memchr(line, '\n', (size_t)(end - line)));
	     line = next) {
		if ((line > text && line[-1] != '\n') ||
		    strncmp(line, WARNING_TAG, strlen(WARNING_TAG)) != 0)
			continue;
		uint64_t hash = ht_hash_bytes(line, (size_t)(next - line));
		if (ht_index_map_get(&sent, hash) || !ht_index_map_put(&sent, hash, 1))
			continue;
		struct ht_journal_entry entry = identity;
		entry.kind = HT_JOURNAL_WARNING;
		line += strlen(WARNING_TAG);
		snprintf(entry.text, sizeof(entry.text), "%.*s", (int)(next - line), line);
		append(&entry);
	}
	pthread_mutex_unlock(&mutex);
}

void ht_journal_failure(int32_t pid, const char *reason)
{
	if (!identity.pid)
		open_journal(pid);
	struct ht_journal_entry entry = identity;
	entry.kind = HT_JOURNAL_FAILURE;
	snprintf(entry.text, sizeof(entry.text), "%s", reason);
	append(&entry);
}
