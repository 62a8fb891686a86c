/*
 * The recordings of one run, as their writers report them in the journal: a memory file that the
 * launcher creates and every writer appends to.
 */
#pragma once

#include <stdbool.h>

#include "common/base/array.h"
#include "common/base/error.h"
#include "preload/protocol/journal.h"

struct ht_recording {
	struct ht_journal_entry latest; /* Its BEGIN or last TOTALS entry. */
	char *failure;			/* Why it stopped early, or NULL. */
	bool is_running;
};

struct ht_recordings {
	int journal;
	char journal_path[64]; /* What HT_JOURNAL_VARIABLE must say. */
	size_t entries_read;
	bool is_attached;
	HT_ARRAY(struct ht_recording) all; /* In the order in which they began. */
};

struct ht_error *ht_recordings_init(struct ht_recordings *recordings);
void ht_recordings_deinit(struct ht_recordings *recordings);

/* Reads the journal entries that are new since the last call. */
struct ht_error *ht_recordings_read(struct ht_recordings *recordings);
/* Once tracing has ended: waits for the files, but not for those of children that still run. */
struct ht_error *ht_recordings_collect(struct ht_recordings *recordings);
