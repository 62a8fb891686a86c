/*
 * The result of replaying a recording, of merging several, or of subtracting one from another. It
 * has figures for each distinct stack and size, never for each event.
 *
 * Only replay/ and the function filter write to a profile. Views and reports get it as const, and
 * do not write through its pointers either. A field that is said to be "a string" holds a number
 * for ht_profile_string(), with 0 for the empty one.
 */
#pragma once

#include "analyzer/base/stack_table.h"
#include "analyzer/profile/costs.h"
#include "analyzer/profile/memory.h"
#include "analyzer/profile/messages.h"
#include "analyzer/profile/timeline.h"

/* A trace from which something was allocated, with the costs of those allocations. */
struct ht_stack {
	struct ht_costs costs;
	uint32_t trace;
	uint32_t peak_epoch; /* Used only during the replay: see replay/ledger.h. */
};

struct ht_stacks {
	struct ht_stack *items;
	size_t count;
	size_t capacity;
};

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
	uint32_t last_info;
};

struct ht_size_count {
	int64_t size;
	int64_t calls;
};

struct ht_suppression_use {
	uint32_t pattern; /* A string. */
	int64_t stacks;
	int64_t bytes;
};

struct ht_totals {
	struct ht_costs costs;
	int64_t suppressed_bytes;
	int64_t temporary_per_thread;
	int64_t peak_rss_bytes;
	int64_t runtime_ms;
};

struct ht_profile {
	struct ht_stack_table table;
	struct ht_stacks stacks;
	HT_ARRAY(struct ht_thread) threads;   /* By file, then by number. */
	HT_ARRAY(struct ht_size_count) sizes; /* Ascending. */
	HT_ARRAY(struct ht_suppression_use) suppressions;
	struct ht_timeline timeline; /* Empty if several recordings are merged. */
	struct ht_totals totals;     /* In a diff, `base` has been subtracted. */
	struct ht_totals base;
	struct ht_memory memory; /* Empty if there are several recordings. */
	int64_t peak_ms;
	int64_t page_size;

	uint32_t command; /* A string. */
	uint32_t ending;  /* A string: the word of the last `#end`. */
	uint64_t pid;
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
	bool has_threads;
	bool is_windowed; /* "Leaked" then means live at the end of the window. */
	struct ht_messages allocators;
	struct ht_messages scope;    /* How it differs from one whole, exact recording. */
	struct ht_messages warnings; /* Why a figure may mislead. */
	struct ht_messages notes;    /* What else the reader should know. */
};

void ht_profile_init(struct ht_profile *profile);
void ht_profile_deinit(struct ht_profile *profile);
/* Drops the sizes that were never asked for, and orders the rest. */
void ht_profile_sort_sizes(struct ht_profile *profile);

static inline const char *ht_profile_string(const struct ht_profile *profile, uint32_t number)
{
	return ht_string(&profile->table.strings, number);
}

/* Says why the profile has no residency reading, and what to do about it. */
struct ht_error *ht_explain_missing_memory(const struct ht_profile *profile);
