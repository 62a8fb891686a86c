/*
 * Judges from one site's live bytes over time whether it grows.
 *
 * Only the *floor* counts: the bytes that the site never gives back again. Noise, spikes and the
 * clean-up at exit do not move it. The floor must rise several times, by more than the noise, and
 * not ever more slowly. If it then stays level, what matters is why: a site that goes on allocating
 * has reached a bound, while one whose program has gone quiet will grow again with the next load.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ht_trend_sample {
	int64_t ms;
	int64_t events; /* Of the whole process, so far. */
	int64_t calls;	/* Of the site, so far. */
	int64_t live_bytes;
};

enum ht_trend_kind {
	HT_TREND_STEADY,
	HT_TREND_STARTUP,
	HT_TREND_BOUNDED,
	/* These two are growth. */
	HT_TREND_STOPPED,
	HT_TREND_GROWING,
};

extern const char *const ht_trend_names[]; /* Of all kinds but the first. */

struct ht_trend {
	enum ht_trend_kind kind;
	/* Unless it is steady: the samples between which the floor rises, and by how much. */
	size_t first;
	size_t last;
	int64_t rise_bytes;
	size_t steps; /* How many times it rises. */
};

enum {
	HT_FEWEST_TREND_SAMPLES = 8,
	HT_STEPS_OF_A_SLOPE = 8 /* A rise with fewer is a staircase. */
};

/* How many samples are left without a last fall that ends the run, or all but ends it. */
size_t ht_samples_before_cleanup(const struct ht_trend_sample *samples, size_t count);
/* There must be at least HT_FEWEST_TREND_SAMPLES. */
struct ht_trend ht_trend_of(const struct ht_trend_sample *samples, size_t count);
