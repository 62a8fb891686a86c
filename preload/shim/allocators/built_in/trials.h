/* Finds out what a function does by calling it in a sandbox, in each way that an allocator allows.
 */
#pragma once

#include <stdbool.h>

#include "preload/protocol/entry_search.h"

/* What the trials of one module keep from round to round. Set `bias` and zero the rest. */
struct ht_trials {
	uintptr_t bias;
	/* A verified function that allocates, which gives blocks to those that need one. */
	uintptr_t supplier;
	int supplier_form;
};

/* Sets each candidate's `kind`. Returns false if there can be no sandbox. */
bool ht_try_candidates(struct ht_trials *trials, struct ht_entry_candidates *candidates);
