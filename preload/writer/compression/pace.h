/*
 * Chooses how hard zstd looks for repeats, from how well the last megabyte of text compressed.
 *
 * The normal pace suits most programs. Very regular text packs twice as well at the thorough pace,
 * which is then no slower. In irregular text the search takes two thirds of the time and finds
 * little. So while the writer competes with the program for cores, such text gets fast compression,
 * which is little more than entropy coding. More text counts as irregular while the writer is
 * *pressed*: when several threads allocate, or it has fallen behind.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum ht_pace {
	HT_PACE_FAST,
	HT_PACE_NORMAL,
	HT_PACE_THOROUGH
};

struct ht_pacer {
	enum ht_pace pace;
	bool has_spare_cores;	    /* Beside one thread of the program's and the two of ours. */
	unsigned fast_reviews_left; /* Until the normal pace is tried again. */
	/* Since the last review; the caller adds to these. */
	size_t bytes_in;
	size_t bytes_out;
	size_t pressed_bytes; /* Of bytes_in. */
};

struct ht_pacer ht_pacer_start(unsigned cores);
/* Call before each write. Returns whether the pace has changed. */
bool ht_pacer_review(struct ht_pacer *pacer);
