/* Tells which allocator a module has inside it. Every module is asked, so this reads little. */
#pragma once

#include "preload/protocol/entry_search.h"
#include "preload/shim/allocators/jemalloc_tree.h"

/* *jemalloc is filled in if that is the answer. */
enum ht_allocator_family ht_recognize_allocator(const struct ht_image *image,
						struct ht_jemalloc *jemalloc);
const char *ht_allocator_family_name(enum ht_allocator_family family);
