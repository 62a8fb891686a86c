/* Connects a residency reading to the areas, before and after it runs. For the main thread only. */
#pragma once

#include "preload/writer/heap/live_blocks.h"
#include "preload/writer/memory/mappings.h"
#include "preload/writer/memory/reading.h"

/* Gives the reading a copy of the recorded ranges, by which to divide what is resident. */
void ht_usage_prepare(struct ht_reading_job *reading, struct ht_mappings *mappings);
struct ht_area_usage ht_usage_total(const struct ht_reading_job *reading);
/* Adds up the reading's pieces by area, and writes the figures that have changed. */
void ht_usage_write(const struct ht_reading_job *reading, struct ht_mappings *mappings);
/* If the known heap cannot hold the live blocks, the anonymous mappings that do are heap too. */
void ht_usage_find_heaps(struct ht_mappings *mappings, const struct ht_live_blocks *live,
			 uint64_t live_bytes);
