/* Tells which allocators a module has inside it. Every module is asked, so this reads little. */
#pragma once

#include "preload/protocol/entry_search.h"
#include "preload/shim/allocators/jemalloc_tree.h"

/* A module may have several, as Arrow does. *jemalloc is filled in if that is the one found. */
bool ht_has_allocator(const struct ht_image *image, enum ht_allocator_family family,
		      struct ht_jemalloc *jemalloc);
const char *ht_allocator_family_name(enum ht_allocator_family family);
