/* The recordings of one run, as their writers report them in the journal. */
#pragma once

#include <stdbool.h>

#include "common/base/array.h"
#include "common/base/error.h"
#include "preload/launcher/base/journal_files.h"

struct ht_recording {
	struct ht_journal_entry latest; /* Its BEGIN or last TOTALS entry. */
	char *failure;			/* Why it stopped early, or NULL. */
	HT_ARRAY(char *) warnings;
	bool has_file; /* If not, its writer failed at the start. */

	/* ht_recordings_collect() sets these. */
	bool is_child;
	bool is_running;
	bool follows_exec;		      /* An earlier recording is of the same process. */
	const struct ht_recording *successor; /* Of the program that exec started, or NULL. */
};

struct ht_recordings {
	struct ht_journal_files journal;
	bool is_attached;
	const char *followed_names;	   /* The globs that choose children, or NULL. */
	HT_ARRAY(struct ht_recording) all; /* In the order in which they began. */
};

/* Also sets the variables that tell writers of the journal. */
struct ht_error *ht_recordings_init(struct ht_recordings *recordings, bool is_attached);
void ht_recordings_deinit(struct ht_recordings *recordings);

/* Reads the journal entries that are new since the last call. */
struct ht_error *ht_recordings_read(struct ht_recordings *recordings);
/* Once tracing has ended: waits for the files, but not for those of children that still run. */
struct ht_error *ht_recordings_collect(struct ht_recordings *recordings);

/* Whether its path, as we see it, still leads to it. */
bool ht_recording_is_in_place(const struct ht_recording *recording);
/* How many of the child processes that were counted have no recording. */
uint64_t ht_recordings_missing_children(const struct ht_recordings *recordings);

static inline bool ht_recording_has_totals(const struct ht_recording *recording)
{
	return recording->latest.kind == HT_JOURNAL_TOTALS;
}
