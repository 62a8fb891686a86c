/* Begins a new part of a rotated recording with the blocks that are live. */
#pragma once

#include "preload/writer/heap/heap.h"

/* Writes a `+` for each block, and gives it its info in the new part. */
void ht_heap_restate(struct ht_heap *heap, struct ht_info_transfer *transfer);
