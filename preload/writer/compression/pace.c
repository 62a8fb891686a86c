#include "preload/writer/compression/pace.h"

enum {
	REVIEW_BYTES = 1 << 20,
	/* Fast compression does not notice when the text becomes regular, so it is time-limited. */
	MOST_FAST_REVIEWS = 24,
	BUSY_CORES = 3
};

/* Compression ratios. Fast compression reaches at least 2, so it adds a bounded amount. */
#define REGULAR 24.0
#define ORDINARY 16.0
#define IRREGULAR_WHEN_PRESSED 5.0
#define IRREGULAR 2.75

struct ht_pacer ht_pacer_start(unsigned cores)
{
	return (struct ht_pacer){ .pace = HT_PACE_NORMAL, .has_spare_cores = cores >= BUSY_CORES };
}

static enum ht_pace suitable_pace(struct ht_pacer *pacer, double ratio)
{
	bool is_pressed = pacer->pressed_bytes > pacer->bytes_in / 2;
	bool slows_program = is_pressed || !pacer->has_spare_cores;
	if (pacer->pace == HT_PACE_FAST)
		return slows_program && ratio < IRREGULAR && --pacer->fast_reviews_left
			       ? HT_PACE_FAST
			       : HT_PACE_NORMAL;
	pacer->fast_reviews_left = MOST_FAST_REVIEWS;
	if (slows_program && ratio < (is_pressed ? IRREGULAR_WHEN_PRESSED : IRREGULAR))
		return HT_PACE_FAST;
	if (ratio >= REGULAR)
		return HT_PACE_THOROUGH;
	return ratio < ORDINARY ? HT_PACE_NORMAL : pacer->pace;
}

bool ht_pacer_review(struct ht_pacer *pacer)
{
	if (pacer->bytes_in < REVIEW_BYTES)
		return false;
	enum ht_pace before = pacer->pace;
	pacer->pace =
		suitable_pace(pacer, (double)pacer->bytes_in / (double)(pacer->bytes_out + 1));
	pacer->bytes_in = pacer->bytes_out = pacer->pressed_bytes = 0;
	return pacer->pace != before;
}
