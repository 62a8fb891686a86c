/*
 * How the heap changed over time, in bounded space however long the run. Points are many and hold
 * only totals. Moments are few and hold the live bytes of every stack. Zero-initialise it.
 */
#pragma once

#include "analyzer/base/alloc.h"

/* Covers the time since the previous point. */
struct ht_point {
	int64_t ms;
	int64_t heap_bytes; /* At ms. */
	int64_t max_heap_bytes;
	int64_t rss_bytes;    /* At ms. */
	int64_t mapped_bytes; /* At ms; 0 if mappings were not recorded. */
};

struct ht_mark {
	int64_t ms;
	int64_t heap_bytes;
	uint32_t name; /* A string. */
};

struct ht_change {
	int64_t bytes;
	uint32_t calls; /* Left out while the stack has nothing live. It stops at its maximum. */
	uint32_t stack; /* An index into the profile's stacks. */
};

/*
 * What was live for each stack, as changes since the previous moment. Suppressed leaks are
 * included.
 */
struct ht_moment {
	int64_t ms;
	int64_t heap_bytes;
	int64_t events; /* The allocations and releases so far, as a measure of the work done. */
	HT_ARRAY(struct ht_change) changes;
};

struct ht_timeline {
	HT_ARRAY(struct ht_point) points; /* At most HT_MAX_POINTS, or HT_FINE_POINTS. */
	HT_ARRAY(struct ht_mark) marks;	  /* The first HT_MAX_MARKS. */
	/* Spread over the run, if the query asks for them; the last is at its end. */
	HT_ARRAY(struct ht_moment) moments;
};

enum {
	HT_MAX_POINTS = 2048,
	HT_FINE_POINTS = 1 << 16, /* For processes whose heaps are added up. */
	HT_MAX_MARKS = 10000
};

void ht_timeline_deinit(struct ht_timeline *timeline);

/* live has an entry for each stack. Start from zeros, and apply the moments in order. */
static inline void ht_moment_apply(const struct ht_moment *moment, int64_t *live)
{
	ht_for_each (change, &moment->changes)
		live[change->stack] += change->bytes;
}
