/*
 * How writers report to the launcher. HEAPTRACE_JOURNAL is the /proc path of a memory file of
 * the launcher's, to which every writer of a run appends whole entries, each with one write().
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#define HT_JOURNAL_VARIABLE "HEAPTRACE_JOURNAL"
#define HT_JOURNAL_NAME "heaptrace-journal"

enum ht_journal_kind {
	HT_JOURNAL_BEGIN,   /* text is the recording's absolute path. */
	HT_JOURNAL_TOTALS,  /* text is that path again. The last such entry of a writer counts. */
	HT_JOURNAL_FAILURE, /* text is why the recording stopped early. */
};

struct ht_journal_entry {
	uint32_t kind;
	int32_t pid;
	int32_t writer_pid;
	uint32_t is_child; /* Among the others, a later BEGIN is a program that exec started. */
	uint64_t ended_by_exec;
	uint64_t allocations;
	uint64_t temporary;
	uint64_t peak_bytes;
	uint64_t live_bytes; /* Leaked bytes, before suppressions. */
	uint64_t children;
	uint64_t lost_events;
	uint64_t sample_bytes; /* If not 0, the figures are estimates. */
	uint64_t writer_cpu_us;
	uint64_t writer_peak_rss_bytes;
	char program[64];
	char text[PATH_MAX];
};
