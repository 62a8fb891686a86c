/*
 * Finds the functions that grow a Vec or a String. They make most of a program's calls to realloc,
 * and have no location of their own. What ties them to std is a call of its handler for failure:
 *
 *     grow_one ──► finish_grow ──► the allocator
 *         └──────► handle_error ──► capacity_overflow ──► a location in raw_vec
 *
 * Code that merely had `Vec::with_capacity` inlined calls the handler too. So a grower must also be
 * small and make just one call that returns, to a function that is shaped like finish_grow.
 */
#pragma once

#include "common/base/index_map.h"
#include "common/symbols/code/rust_evidence.h"

/* Maps the start of each grower, and of what it calls, to the position of raw_vec's file plus 1. */
void ht_vector_growth_find(const struct ht_rust_evidence *evidence, struct ht_index_map *out);
