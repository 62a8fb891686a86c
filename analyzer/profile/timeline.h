/* How the heap changed over time, in bounded space however long the run. Zero-initialise it. */
#pragma once

#include "analyzer/base/alloc.h"

/* Stands for the time since the previous point. */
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

struct __attribute__((packed, aligned(4))) ht_change {
	int64_t bytes;
	uint32_t stack; /* An index into the profile's stacks. */
};

/* What was live for each stack, as changes since the previous moment. Suppressions play no part. */
struct ht_moment {
	int64_t ms;
	int64_t heap_bytes;
	HT_ARRAY(struct ht_change) changes;
};

struct ht_timeline {
	HT_ARRAY(struct ht_point) points; /* At most HT_MAX_POINTS. */
	HT_ARRAY(struct ht_mark) marks;	  /* The first HT_MAX_MARKS. */
	/* Spread over the run, if the query asks for them; the last is at its end. */
	HT_ARRAY(struct ht_moment) moments;

	int64_t point_stride_ms;
	int64_t moment_stride_ms;
	HT_ARRAY(int64_t) live_at_last_moment;
};

enum {
	HT_MAX_POINTS = 2048,
	HT_MAX_MARKS = 10000
};

struct ht_stacks;

void ht_timeline_add_point(struct ht_timeline *timeline, struct ht_point point);
/* Takes a moment if one is due or is_last, and keeps at most `most`, which is at least 4. */
void ht_timeline_offer_moment(struct ht_timeline *timeline, const struct ht_stacks *stacks,
			      int64_t ms, size_t most, bool is_last);
void ht_timeline_deinit(struct ht_timeline *timeline);

/* live has an entry for each stack. Start from zeros, and apply the moments in order. */
static inline void ht_moment_apply(const struct ht_moment *moment, int64_t *live)
{
	ht_for_each (change, &moment->changes)
		live[change->stack] += change->bytes;
}
