/*
 * The result of replaying a recording, of merging several, or of subtracting one from another. It
 * has figures for each distinct stack and size, never for each event.
 *
 * Only replay/, merge/ and the function filter write to a profile. Views and reports get it as
 * const, and do not write through its pointers either. A field that is said to be "a string" holds
 * a number for ht_profile_string(), with 0 for the empty one.
 */
#pragma once

#include "analyzer/base/stack_table.h"
#include "analyzer/profile/costs.h"
#include "analyzer/profile/habits.h"
#include "analyzer/profile/memory.h"
#include "analyzer/profile/messages.h"
#include "analyzer/profile/scans.h"
#include "analyzer/profile/stacks.h"
#include "analyzer/profile/timeline.h"

/* Blocks are charged to the thread that allocated them. */
struct ht_thread {
	struct ht_costs costs;
	int64_t suppressed_bytes;
	uint32_t number;
	uint32_t tid;
	uint32_t name;	  /* A string, or 0. */
	uint32_t file;	  /* Which of several merged recordings it is from, counting from 0. */
	uint32_t creator; /* A thread's number, or 0. */
	uint32_t creation_trace;
	int64_t stack_size; /* This and the next are 0 if unknown. */
	int64_t stack_used;
	enum ht_bound stack_bound;
	int64_t start_ms;
	int64_t end_ms;	     /* -1 if it did not end before the process. */
	uint32_t peak_epoch; /* This and the next are used only during the replay. */
	uint32_t temporary_key;
};

enum {
	HT_STACK_BITS = 30 /* So many stacks would take 77 GB. */
};

/* The calls for one size from one stack. Several entries may be for the same pair. */
struct __attribute__((packed, aligned(4))) ht_stack_size {
	int64_t size;
	int64_t calls;
	uint32_t stack : HT_STACK_BITS;
	uint32_t is_realloc : 1;
	uint32_t is_suppressed : 1; /* Used only during the replay. */
};

/* Finds the entries of a profile's `sizes`. Zero-initialise it. */
struct ht_size_index {
	struct ht_index_map numbers; /* Of each size, from 1. */
	struct ht_index_map entries;
};

struct ht_suppression_use {
	uint32_t pattern; /* A string. */
	bool is_named;	  /* It is one of Valgrind's rules, and that is its name. */
	int64_t stacks;
	int64_t bytes;
};

struct ht_totals {
	struct ht_costs costs;
	struct ht_block_counts blocks;
	int64_t concurrent_peak_bytes; /* The most that all processes had live at one time. */
	int64_t suppressed_bytes;
	int64_t suppressed_unreachable_bytes;
	int64_t temporary_per_thread;
	int64_t peak_rss_bytes;
	int64_t runtime_ms;
};

/* One of the recordings that make up a profile. */
struct ht_recorded_process {
	struct ht_totals totals;
	struct ht_timeline timeline; /* See ht_process_timeline(). */
	uint64_t pid;
	uint64_t run_id;  /* This and the next are 0 if the recording has none. */
	int64_t clock_ns; /* Its time 0. */
	int64_t start_ms; /* Since the first process began, if the profile has_one_clock. */
	uint32_t command; /* This and the next two are strings. */
	uint32_t path;
	uint32_t ending;
	bool is_scanned;
	bool is_running;
	bool goes_on; /* It is running, or ran on after the time window. */
};

/* Parts of a rotated recording that follow one another. */
struct ht_part_span {
	uint64_t first;
	uint64_t last;
	int64_t from_ms;
	int64_t to_ms;
};

struct ht_profile {
	struct ht_stack_table table;
	struct ht_stacks stacks;
	HT_ARRAY(struct ht_thread) threads; /* By file, then by number. */
	HT_ARRAY(struct ht_stack_size) sizes;
	HT_ARRAY(struct ht_stack_habits) habits;
	HT_ARRAY(struct ht_recorded_process)
	processes; /* In the order of the files, without the base. */
	HT_ARRAY(struct ht_suppression_use) suppressions;
	HT_ARRAY(struct ht_part_span) parts; /* Those that were read. Empty in a merge. */
	struct ht_timeline timeline;	     /* Empty if several recordings are merged. */
	struct ht_timeline combined;	     /* The points of several processes on one clock. */
	struct ht_totals totals;	     /* In a diff, `base` has been subtracted. */
	struct ht_totals base;
	struct ht_stacks base_stacks; /* In a diff, the base's part of each stack. */
	struct ht_memory memory;      /* Empty if there are several recordings. */
	struct ht_scans scans;
	int64_t peak_ms; /* Of the concurrent peak. */
	int64_t page_size;
	int64_t wall_ms;  /* The recording's time 0 as a Unix time, or 0 if it is unknown. */
	int64_t start_ms; /* Where the figures begin: after 0 with --from, or without part 1. */

	uint32_t command;     /* A string. */
	uint32_t host;	      /* A string. */
	uint32_t ending;      /* A string: the word of the last `#end`. */
	uint32_t file_count;  /* Without the base. */
	int64_t sample_bytes; /* If not 0, all figures are estimates. */
	int64_t lost_events;
	int64_t children;
	bool children_followed;
	bool counts_pages; /* Every cost is of mappings, not of heap blocks. */
	bool is_diff;
	bool is_complete;
	bool is_running;
	bool is_attached;
	bool is_rotated; /* It is made of parts, so people think of its times as times of day. */
	bool has_threads;
	bool is_windowed;
	bool ends_early;    /* It does not end at the program's exit, so what is live is no leak. */
	bool has_one_clock; /* It is of one run. If not, the concurrent peak is unknown. */
	bool knows_reallocs;
	bool has_all_habits;
	struct ht_messages allocators;
	struct ht_messages scope;    /* How it differs from one whole, exact recording. */
	struct ht_messages warnings; /* Why a figure may mislead. */
	struct ht_messages notes;    /* What else the reader should know. */
};

void ht_profile_init(struct ht_profile *profile);
void ht_profile_deinit(struct ht_profile *profile);

/* Makes the unreachable totals the sum of the stacks'. */
void ht_profile_total_losses(struct ht_profile *profile);

/* The entry for the stack, size and is_realloc of `wanted`. A new one has no calls. */
struct ht_stack_size *ht_profile_size(struct ht_profile *profile, struct ht_size_index *index,
				      struct ht_stack_size wanted);
void ht_size_index_deinit(struct ht_size_index *index);

/* Its times are the process's own, and its stacks are the profile's. */
static inline const struct ht_timeline *ht_process_timeline(const struct ht_profile *profile,
							    size_t process)
{
	return profile->processes.count == 1 ? &profile->timeline
					     : &profile->processes.items[process].timeline;
}

static inline const char *ht_profile_string(const struct ht_profile *profile, uint32_t number)
{
	return ht_string(&profile->table.strings, number);
}

/* Says why the profile has no residency reading, and what to do about it. */
struct ht_error *ht_explain_missing_memory(const struct ht_profile *profile);
