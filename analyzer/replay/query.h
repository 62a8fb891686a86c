/* What to ask of a recording while it is replayed. All zeros asks for everything. */
#pragma once

#include "analyzer/profile/patterns.h"
#include "analyzer/profile/profile.h"
#include "analyzer/rewrite/named_source.h"
#include "analyzer/suppress/stack_rules.h"

/* What a time's `ms` counts. Before a replay, merge/window.h turns all into the first kind. */
enum ht_time_base {
	HT_SINCE_START,
	HT_BEFORE_END,
	HT_TIME_OF_DAY, /* Since midnight, on a day that is yet to be chosen. */
	HT_UNIX_TIME,
};

struct ht_time {
	const char *text;     /* As the user typed it, or NULL if there is no such bound. */
	struct ht_slice mark; /* Its name; empty for a time in ms. */
	uint64_t occurrence;  /* Of the mark, from 1. */
	int64_t ms;
	enum ht_time_base base;
	bool may_be_mark; /* It is one after all, if a recording in one file has such a mark. */
};

struct ht_query {
	/* Only blocks allocated after `from` count, and the replay stops at `to`. */
	struct ht_time from;
	struct ht_time to;
	struct ht_time earliest; /* Parts that end before this are not needed. */
	bool with_all_parts;
	const char *thread; /* A number, a kernel id or a glob on names. */
	bool temporary_per_thread;
	bool skips_thread_costs; /* They stay 0, which is faster. */
	bool wants_all_habits;	 /* This is slower. */
	size_t moments;		 /* How many to keep in the timeline: 0, or at least 4. */
	bool wants_fine_points;
	bool is_net; /* What was live at `to` less what was live at `from`, of all blocks. */
	/* The recording is one of a run's, so the window may lie outside it. */
	bool with_children;
	/* For --pages-as-heap: heap events are skipped, and mappings are charged instead. */
	bool ignores_heap;
	bool explains_memory; /* A recording with no residency reading is an error. */

	struct ht_patterns suppressions;
	struct ht_stack_rules stack_rules;
	/* The traces whose leaks an earlier pass has found to be suppressed, or NULL. */
	const struct ht_index_map *suppressed_traces;
	bool no_builtin_suppressions;
	bool no_embedded_suppressions;

	struct ht_naming naming;
	struct ht_text_sink *copy; /* If not NULL, it is given the text that is read. */
};

/* Why no scan can answer the query, or NULL. */
static inline const char *ht_query_scan_obstacle(const struct ht_query *query)
{
	if (query->ignores_heap)
		return "a scan is of heap blocks; leave out --pages-as-heap";
	if (query->thread)
		return "a scan does not tell which thread allocated a block; leave out --thread";
	if (query->from.text && !query->is_net)
		return "a scan does not tell when a block was allocated; add --net to compare two "
		       "scans";
	return NULL;
}
