/* Reads /proc/self/maps without allocating. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ht_maps_line {
	uintptr_t start;
	uintptr_t end;
	bool is_shared;
	const char *name; /* Cut short if it is long. */
};

/* Calls `visit` for each mapping, in ascending order. Returns false if the file cannot be read. */
bool ht_visit_mappings(void (*visit)(const struct ht_maps_line *line, void *context),
		       void *context);
