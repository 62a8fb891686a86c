/* Begins a new part of a rotated recording with the threads, the mappings and the last reading. */
#pragma once

#include "preload/writer/memory/memory.h"

/* No residency reading may be running. Areas that are no longer in use are dropped. */
void ht_memory_restate(struct ht_memory_tracker *memory, struct ht_stack_transfer *stacks);
