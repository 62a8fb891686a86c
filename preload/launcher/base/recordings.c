#include "preload/launcher/base/recordings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/index_map.h"
#include "common/proc/stat.h"
#include "preload/launcher/base/clock.h"
#include "preload/launcher/base/say.h"
#include "preload/protocol/protocol.h"

enum {
	POLL_US = 1000,
	QUIET_WAIT_MS = 3000,
	/* A child that has only just begun is likely to fork or call exec, as daemons do. */
	SETTLED_MS = 200,
	LONGEST_SETTLING_MS = 1000,
};

struct ht_error *ht_recordings_init(struct ht_recordings *recordings, bool is_attached)
{
	const char *names = getenv(HT_FOLLOW_NAMES_VARIABLE);
	*recordings = (struct ht_recordings){ .is_attached = is_attached,
					      .followed_names = names && *names ? names : NULL };
	return ht_journal_files_init(&recordings->journal, !is_attached);
}

void ht_recordings_deinit(struct ht_recordings *recordings)
{
	for (size_t i = 0; i < recordings->all.count; i++) {
		struct ht_recording *recording = &recordings->all.items[i];
		for (size_t warning = 0; warning < recording->warnings.count; warning++)
			free(recording->warnings.items[warning]);
		free(recording->warnings.items);
		free(recording->failure);
	}
	free(recordings->all.items);
	ht_journal_files_deinit(&recordings->journal);
}

/* Adds it if it is new. Returns NULL if memory runs out. */
static struct ht_recording *recording_of(struct ht_recordings *recordings,
					 const struct ht_journal_entry *entry)
{
	for (size_t i = recordings->all.count; entry->kind != HT_JOURNAL_BEGIN && i-- > 0;)
		if (recordings->all.items[i].latest.writer == entry->writer)
			return &recordings->all.items[i];
	struct ht_recording recording = { .latest = *entry,
					  .has_file = entry->kind == HT_JOURNAL_BEGIN };
	return ht_array_push(&recordings->all, recording)
		       ? &recordings->all.items[recordings->all.count - 1]
		       : NULL;
}

static bool take_entry(struct ht_recordings *recordings, const struct ht_journal_entry *entry)
{
	struct ht_recording *recording = recording_of(recordings, entry);
	if (!recording)
		return false;
	if (entry->kind == HT_JOURNAL_TOTALS)
		recording->latest = *entry;
	if (entry->kind == HT_JOURNAL_FAILURE && !recording->failure)
		return (recording->failure = strdup(entry->text)) != NULL;
	if (entry->kind != HT_JOURNAL_WARNING)
		return true;
	char *warning = strdup(entry->text);
	if (warning && ht_array_push(&recording->warnings, warning))
		return true;
	free(warning);
	return false;
}

static int by_start(const void *left, const void *right)
{
	uint64_t a = ((const struct ht_recording *)left)->latest.writer;
	uint64_t b = ((const struct ht_recording *)right)->latest.writer;
	return (a > b) - (a < b);
}

static uint64_t process_of(const struct ht_recording *recording)
{
	return recording->latest.pid_namespace << 32 | (uint32_t)recording->latest.pid;
}

/* Works out which recordings are of the same process. */
static bool link_recordings(struct ht_recordings *recordings)
{
	struct ht_recording *all = recordings->all.items;
	struct ht_index_map latest = { 0 };
	bool has_room = true;
	qsort(all, recordings->all.count, sizeof(*all), by_start);
	for (size_t i = 0; has_room && i < recordings->all.count; i++) {
		uint32_t earlier = ht_index_map_get(&latest, process_of(&all[i]));
		/* If that one has exited, the process id has been reused. */
		all[i].follows_exec = earlier && !all[earlier - 1].latest.ended_by_exit;
		all[i].successor = NULL;
		if (all[i].follows_exec)
			all[earlier - 1].successor = &all[i];
		/* A child that has lost HEAPTRACE_RUN takes itself for the first of a run. */
		all[i].is_child = all[i].latest.is_child || process_of(&all[i]) != process_of(all);
		has_room = ht_index_map_put(&latest, process_of(&all[i]), (uint32_t)i + 1);
	}
	ht_index_map_deinit(&latest);
	return has_room;
}

struct ht_error *ht_recordings_read(struct ht_recordings *recordings)
{
	size_t known = recordings->all.count;
	for (struct ht_journal_entry entry; ht_journal_files_next(&recordings->journal, &entry);)
		if (!take_entry(recordings, &entry))
			return &ht_no_memory;
	return recordings->all.count == known || link_recordings(recordings) ? NULL : &ht_no_memory;
}

bool ht_recording_is_in_place(const struct ht_recording *recording)
{
	struct stat status;
	return stat(recording->latest.text, &status) == 0 &&
	       (status.st_ino == recording->latest.inode ||
		(recording->latest.is_rotated && !ht_recording_has_totals(recording)));
}

uint64_t ht_recordings_missing_children(const struct ht_recordings *recordings)
{
	uint64_t started = 0, recorded = 0;
	for (size_t i = 0; i < recordings->all.count; i++) {
		const struct ht_recording *recording = &recordings->all.items[i];
		started += recording->latest.children;
		recorded += recording->is_child && !recording->follows_exec;
	}
	return started > recorded ? started - recorded : 0;
}

/* An orphan that nobody reaps stays a zombie. So does a first thread that others outlive. */
static bool is_zombie(int32_t pid)
{
	char path[32];
	struct stat threads;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	if (stat(path, &threads) != 0 || threads.st_nlink > 3)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return ht_proc_stat_state(AT_FDCWD, path) == 'Z';
}

static bool may_be_alive(const struct ht_recording *recording)
{
	int32_t pid = recording->latest.pid;
	if (!recording->is_child || recording->successor || recording->latest.ended_by_exit)
		return false;
	if (recording->latest.pid_namespace != ht_own_pid_namespace())
		return true;
	return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM) && !is_zombie(pid);
}

/* Whether a child is about to begin a recording, as it is after `sh -c 'program &'`. */
static bool expects_more(const struct ht_recordings *recordings, uint64_t waited_ms)
{
	if (!recordings->all.count || !recordings->all.items[0].latest.is_following)
		return false;
	uint64_t now_ms = ht_now_ms();
	for (size_t i = 0; i < recordings->all.count; i++) {
		const struct ht_recording *recording = &recordings->all.items[i];
		bool is_young = ht_writer_start_ms(recording->latest.writer) + SETTLED_MS > now_ms;
		if ((is_young || recording->latest.ended_by_exec) && may_be_alive(recording))
			return true;
	}
	return ht_recordings_missing_children(recordings) &&
	       (!recordings->followed_names || waited_ms < SETTLED_MS);
}

/* Returns one whose process has ended but whose writer has not, or NULL. */
static const struct ht_recording *find_unfinished(struct ht_recordings *recordings)
{
	for (size_t i = 0; i < recordings->all.count; i++) {
		struct ht_recording *recording = &recordings->all.items[i];
		bool has_totals = ht_recording_has_totals(recording);
		recording->is_running = false;
		if ((has_totals && recording->is_child) ||
		    !ht_journal_files_has_writer(&recordings->journal, recording->latest.writer))
			continue;
		recording->is_running = may_be_alive(recording);
		if (!recording->is_running)
			return recording;
	}
	return NULL;
}

struct ht_error *ht_recordings_collect(struct ht_recordings *recordings)
{
	uint64_t start_ms = ht_now_ms();
	for (bool has_announced = false;; usleep(POLL_US)) {
		uint64_t waited_ms = ht_now_ms() - start_ms;
		struct ht_error *error = ht_recordings_read(recordings);
		if (error)
			return error;
		if (waited_ms < LONGEST_SETTLING_MS && expects_more(recordings, waited_ms))
			continue;
		if (waited_ms >= LONGEST_SETTLING_MS) /* The user may well interrupt us now. */
			ht_journal_files_unlink(&recordings->journal);

		const struct ht_recording *unfinished = find_unfinished(recordings);
		if (unfinished && waited_ms < QUIET_WAIT_MS)
			continue;
		if (unfinished && !has_announced)
			ht_say("waiting for %s to be finished", unfinished->latest.text);
		has_announced |= unfinished != NULL;
		if (unfinished)
			continue;
		/* A writer that has just ended may have left more entries. */
		size_t known = recordings->all.count;
		error = ht_recordings_read(recordings);
		if (error || recordings->all.count == known)
			return error;
	}
}
