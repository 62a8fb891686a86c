/*
 * A small heap apart from the program's. It serves the shim, and the C library's calls to malloc
 * while the shim is using it (see ht_enter_shim()). Blocks come in powers of two, with a free list
 * for each size.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/shim/base/system.h"

enum {
	HT_PRIVATE_HEAP_BYTES = 1 << 20
};

extern char ht_private_heap[HT_PRIVATE_HEAP_BYTES] HT_HIDDEN;

/* The C library may hand such a block to free or realloc at any later time. */
static inline bool ht_is_private(const void *block)
{
	return (uintptr_t)block - (uintptr_t)ht_private_heap < HT_PRIVATE_HEAP_BYTES;
}

/* Zeroed and aligned like malloc's. Returns NULL when the heap is full. */
void *ht_private_alloc(size_t size);
void *ht_private_realloc(void *block, size_t size);
void ht_private_free(void *block); /* NULL is allowed. */
