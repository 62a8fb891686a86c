/*
 * What passes through each function, and through each call of one function by another. A stack
 * counts once in each, however often it repeats them. Collapsed crates are looked through.
 */
#pragma once

#include "analyzer/fold/folding.h"

#define HT_ANY_CALLER UINT32_MAX

struct ht_call {
	struct ht_costs costs;
	/* A span, HT_SPAN_ROOT, or HT_ANY_CALLER for the callee's total. */
	uint32_t caller;
	uint32_t callee;  /* A function's span. */
	uint32_t through; /* The span of all collapsed crates that lie between the two, or 0. */
	bool is_of_line;  /* The caller is one line. Otherwise it is all lines of a function. */
	uint32_t repeats; /* During the walk: how often the current stack has this call. */
};

struct ht_calls {
	struct ht_call *items;
	size_t count;
	size_t capacity;
};

/* The caller frees `items`. */
struct ht_calls ht_calls_find(struct ht_folding *folding);
