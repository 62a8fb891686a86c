/* Finds the places in a module that may refer to the start of a function, without decoding it. */
#pragma once

#include "preload/writer/finder/code_graph.h"

struct ht_function_use {
	uint32_t user; /* HT_NO_FUNCTION for data, an export, or code that has no unwind table. */
	uint32_t function;
};

struct ht_function_uses {
	HT_ARRAY(struct ht_function_use) list;
};

/* The graph needs only its functions, `starts` and `stubs`. This fills in its other maps. */
struct ht_function_uses ht_find_function_uses(struct ht_code_graph *graph);
