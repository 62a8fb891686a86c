/*
 * Corrects the recorded mappings from the kernel's list. That finds what no hook saw: the loader's
 * mappings, the main stack's growth, and bare system calls.
 */
#pragma once

#include "common/proc/maps.h"
#include "preload/writer/memory/mappings.h"

/* Makes the ranges from start up to end agree with maps. New ones are charged to origin. */
void ht_mappings_reconcile(struct ht_mappings *mappings, const struct ht_maps *maps, uint64_t start,
			   uint64_t end, struct ht_call_origin origin);
