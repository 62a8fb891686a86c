/* Divides the pointers in modules' data among the global variables, each of which is a root. */
#pragma once

#include "common/symbols/lookup.h"
#include "preload/writer/scan/graph.h"

/* Owns the names of the roots that are added. Zero-initialize it. */
struct ht_variable_names {
	char **items;
	size_t count;
	size_t capacity;
};

/* Returns false when memory runs out. */
bool ht_divide_among_variables(struct ht_pointer_graph *graph, struct ht_scan_roots *roots,
			       struct ht_lookup *lookup, struct ht_variable_names *names);
void ht_variable_names_deinit(struct ht_variable_names *names);
