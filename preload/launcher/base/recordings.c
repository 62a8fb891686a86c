#include "preload/launcher/base/recordings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common/format/file_state.h"
#include "common/proc/stat.h"
#include "preload/launcher/base/say.h"

enum {
	QUIET_WAIT_MS = 3000
};

struct ht_error *ht_recordings_init(struct ht_recordings *recordings)
{
	/* In a PID namespace, /proc may know us by another number than getpid() gives. */
	char pid[16] = "";
	if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
		return ht_error_from_errno(errno, "/proc must be mounted: cannot read /proc/self");
	int fd = memfd_create(HT_JOURNAL_NAME, MFD_CLOEXEC);
	if (fd < 0)
		return ht_error_from_errno(errno, "cannot create a file in memory");
	*recordings = (struct ht_recordings){ .journal = fd };
	snprintf(recordings->journal_path, sizeof(recordings->journal_path), "/proc/%s/fd/%d", pid,
		 fd);
	return NULL;
}

void ht_recordings_deinit(struct ht_recordings *recordings)
{
	for (size_t i = 0; i < recordings->all.count; i++)
		free(recordings->all.items[i].failure);
	free(recordings->all.items);
	close(recordings->journal);
}

/* Searches from the newest, since process ids are reused in a long run. */
static struct ht_recording *recording_of(struct ht_recordings *recordings, int32_t writer_pid)
{
	for (size_t i = recordings->all.count; i-- > 0;)
		if (recordings->all.items[i].latest.writer_pid == writer_pid)
			return &recordings->all.items[i];
	return NULL;
}

static bool take_entry(struct ht_recordings *recordings, const struct ht_journal_entry *entry)
{
	if (entry->kind == HT_JOURNAL_BEGIN)
		return ht_array_push(&recordings->all, (struct ht_recording){ .latest = *entry });
	struct ht_recording *recording = recording_of(recordings, entry->writer_pid);
	if (recording && entry->kind == HT_JOURNAL_TOTALS)
		recording->latest = *entry;
	if (recording && entry->kind == HT_JOURNAL_FAILURE && !recording->failure)
		return (recording->failure = strdup(entry->text)) != NULL;
	return true;
}

struct ht_error *ht_recordings_read(struct ht_recordings *recordings)
{
	struct ht_journal_entry entry;
	while (pread(recordings->journal, &entry, sizeof(entry),
		     (off_t)(recordings->entries_read * sizeof(entry))) == sizeof(entry)) {
		recordings->entries_read++;
		entry.program[sizeof(entry.program) - 1] = '\0';
		entry.text[sizeof(entry.text) - 1] = '\0';
		if (!take_entry(recordings, &entry))
			return &ht_no_memory;
	}
	return NULL;
}

/* An orphan that nobody reaps stays a zombie, which kill() would take for alive. */
static bool is_alive(int32_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return !strchr("ZX", ht_proc_stat_state(AT_FDCWD, path));
}

/* Waits until the file's locks show that no writer is working on it. */
static void wait_for_file(struct ht_recording *recording)
{
	const struct ht_journal_entry *entry = &recording->latest;
	HT_AUTO_CLOSE int fd = open(entry->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return;
	bool announced = false;
	for (enum ht_file_state state = ht_file_state_get(fd); state != HT_FILE_AT_REST;) {
		/*
		 * Do not wait for a child that still runs. Nor wait if the program's writer is
		 * gone: the locks then belong to another run that uses the same name.
		 */
		if (state == HT_FILE_RECORDING &&
		    (entry->is_child ? is_alive(entry->pid) : !is_alive(entry->writer_pid))) {
			recording->is_running = entry->is_child;
			return;
		}
		state = ht_file_state_wait(fd, QUIET_WAIT_MS);
		if (state == HT_FILE_FINISHING && !announced) {
			ht_say("waiting for %s to be finished", entry->text);
			announced = true;
		}
	}
}

struct ht_error *ht_recordings_collect(struct ht_recordings *recordings)
{
	struct ht_error *error = ht_recordings_read(recordings);
	if (error)
		return error;
	for (size_t i = 0; i < recordings->all.count; i++)
		wait_for_file(&recordings->all.items[i]);
	size_t waited_for = recordings->all.count;
	error = ht_recordings_read(recordings);
	for (size_t i = waited_for; i < recordings->all.count; i++)
		recordings->all.items[i].is_running = true;
	return error;
}
