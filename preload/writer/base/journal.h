/*
 * Reports to the launcher, as preload/protocol/journal.h describes. If there is no launcher, or
 * before ht_journal_begin(), these do nothing.
 */
#pragma once

#include "common/symbols/worker.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/base/totals.h"

void ht_journal_begin(const struct ht_start *start, const char *path, bool is_rotated);
/* This file has taken the recording's name. */
void ht_journal_note_part(int fd);
/* The next totals count this as the writer's own. */
void ht_journal_count_naming(struct ht_worker_usage usage);
void ht_journal_totals(const struct ht_control *control, struct ht_heap_totals totals,
		       uint64_t peak_resident_pages, const struct ht_scan_result *scan);
/* Passes on the #warning records among these whole lines of the recording, from any thread. */
void ht_journal_warnings(const char *text, size_t size);
/* This one also works before ht_journal_begin(). */
void ht_journal_failure(int32_t pid, const char *reason);
