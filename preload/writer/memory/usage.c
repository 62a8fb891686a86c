#include "preload/writer/memory/usage.h"

#include "preload/writer/base/failure.h"

void ht_usage_prepare(struct ht_reading_job *reading, struct ht_mappings *mappings)
{
	reading->known.count = 0;
	for (const struct ht_range *range = ht_range_map_next(&mappings->ranges, 0); range;
	     range = ht_range_map_next(&mappings->ranges, range->end)) {
		struct ht_reading_piece piece = { .start = range->start,
						  .end = range->end,
						  .area = ht_areas_row(&mappings->areas,
								       range->tag) };
		struct ht_reading_piece *last =
			reading->known.count ? &reading->known.items[reading->known.count - 1]
					     : NULL;
		if (last && last->end == piece.start && last->area == piece.area)
			last->end = piece.end;
		else
			ht_check_memory(ht_array_push(&reading->known, piece));
	}
}

static uint32_t row_of(struct ht_mappings *mappings, const struct ht_reading_piece *piece,
		       const char *name)
{
	struct ht_area_table *areas = &mappings->areas;
	const struct ht_range *range = ht_mappings_at(mappings, piece->start);
	uint32_t area = piece->area;
	/* More may have been learned about it since the reading began. */
	bool was_vague =
		area == HT_NO_AREA || area == ht_areas_find(areas, HT_MAPPING_ANONYMOUS, 0, "");
	if (was_vague && range && range->end >= piece->end)
		area = range->tag;
	if (area == HT_NO_AREA)
		return area;
	/* A call to mmap does not tell the file's name. */
	if (areas->all.items[area].kind == HT_MAPPING_FILE && *name)
		return ht_areas_find(areas, HT_MAPPING_FILE, 0, name);
	return ht_areas_row(areas, area);
}

static void add_usage(struct ht_area_usage *usage, uint64_t size, uint8_t protection,
		      uint64_t resident)
{
	usage->reserved += size;
	usage->accessible += protection ? size : 0;
	usage->resident += resident;
}

struct ht_area_usage ht_usage_total(const struct ht_reading_job *reading)
{
	struct ht_area_usage total = { 0 };
	for (size_t i = 0; i < reading->maps.entries.count; i++) {
		const struct ht_maps_entry *entry = &reading->maps.entries.items[i];
		add_usage(&total, entry->end - entry->start, entry->protection, entry->resident);
	}
	return total;
}

void ht_usage_write(const struct ht_reading_job *reading, struct ht_mappings *mappings)
{
	const struct ht_maps *maps = &reading->maps;
	for (size_t i = 0; i < reading->pieces.count; i++) {
		const struct ht_reading_piece *piece = &reading->pieces.items[i];
		const struct ht_maps_entry *entry = &maps->entries.items[piece->entry];
		uint32_t row = row_of(mappings, piece, ht_maps_name(maps, entry));
		if (row != HT_NO_AREA)
			add_usage(&mappings->areas.all.items[row].usage, piece->end - piece->start,
				  entry->protection, piece->resident);
	}
	ht_areas_write_usage(&mappings->areas, mappings->output);
}

/* For a range whose caller is unknown. Only later readings change: no record is written. */
static void relabel_as_heap(struct ht_mappings *mappings, struct ht_range range)
{
	ht_range_map_take(&mappings->ranges, range.start, range.end, &range);
	range.tag = ht_areas_find(&mappings->areas, HT_MAPPING_HEAP, 0, "");
	ht_range_map_add(&mappings->ranges, range);
}

static uint64_t heap_bytes(struct ht_mappings *mappings)
{
	uint64_t bytes = 0;
	for (const struct ht_range *range = ht_range_map_next(&mappings->ranges, 0); range;
	     range = ht_range_map_next(&mappings->ranges, range->end)) {
		uint32_t row = ht_areas_row(&mappings->areas, range->tag);
		if (range->protection && mappings->areas.all.items[row].kind <= HT_MAPPING_BLOCK)
			bytes += range->end - range->start;
	}
	return bytes;
}

void ht_usage_find_heaps(struct ht_mappings *mappings, const struct ht_live_blocks *live,
			 uint64_t live_bytes)
{
	if (live_bytes <= heap_bytes(mappings))
		return;
	struct ht_range seen = { 0 };
	for (size_t i = 0; i <= live->recent_mask; i++) {
		/* A pool's top bit stays, so that its mapping is not taken for malloc's. */
		uint64_t address = live->recent[i].address;
		address = address > INT64_MAX ? address : ht_untagged(address);
		const struct ht_range *range = NULL;
		if (live->recent[i].info && address - seen.start >= seen.end - seen.start)
			range = ht_mappings_at(mappings, address);
		if (!range)
			continue;
		seen = *range;
		const struct ht_mapped_area *area = &mappings->areas.all.items[range->tag];
		if (area->kind == HT_MAPPING_ANONYMOUS && area->caller)
			ht_check_memory(
				ht_index_map_put(&mappings->areas.heap_callers, area->caller, 1));
		else if (area->kind == HT_MAPPING_ANONYMOUS)
			relabel_as_heap(mappings, seen);
	}
}
