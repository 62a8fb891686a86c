/*
 * How many threads process events, and what each does. The count includes the main thread, but not
 * the output thread. It starts at 1, doubles while the writer hardly keeps up, and halves when
 * there is little to do; the spare threads then sleep. HEAPTRACE_WRITER_THREADS fixes it instead.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "preload/writer/base/limits.h"

enum {
	HT_MAX_WRITER_THREADS = 32
};

/* The threads besides the main one. pipeline.h describes the stages. */
struct ht_roles {
	unsigned decoders;
	unsigned resolvers; /* If 0, the first decoder resolves too. */
	unsigned matchers;  /* A power of two. If 0, the main thread matches. */
	unsigned packers;   /* If 0, the output thread compresses, and there are no matchers. */
};

struct ht_roles ht_roles_for(unsigned threads);

/* The most that leave the program enough. */
unsigned ht_affordable_threads(struct ht_shared_limits limits);

struct ht_staffing {
	unsigned threads;
	unsigned least;
	unsigned most;
	uint64_t period_start_ns;
	uint64_t busy_ns; /* In this period. */
};

/*
 * `wanted` is the value of HEAPTRACE_WRITER_THREADS, or NULL. A bad one ends the writer.
 * `affordable` is for when there is none.
 */
struct ht_staffing ht_staffing_start(const char *wanted, unsigned affordable);
/* Call after each drain, with the times of its start and end. It may change `threads`. */
void ht_staffing_note_drain(struct ht_staffing *staffing, uint64_t start_ns, uint64_t end_ns);
