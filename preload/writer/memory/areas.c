#include "preload/writer/memory/areas.h"

#include "preload/writer/base/failure.h"

uint32_t ht_areas_find(struct ht_area_table *areas, enum ht_mapping_kind kind, uint32_t trace,
		       const char *name)
{
	uint64_t key = (uint64_t)kind << 32 | trace;
	for (const char *at = name; *at; at++)
		key = ht_hash_word(key) ^ (uint8_t)*at;
	/* The key is only a hash, so an area that finds its key taken uses the next. */
	for (uint32_t found; (found = ht_index_map_get(&areas->by_key, key)); key++) {
		const struct ht_mapped_area *area = &areas->all.items[found - 1];
		if (area->kind == kind && area->trace == trace && strcmp(area->name, name) == 0)
			return found - 1;
	}
	struct ht_mapped_area area = { .kind = kind, .trace = trace, .name = strdup(name) };
	ht_check_memory(area.name && ht_array_push(&areas->all, area) &&
			ht_index_map_put(&areas->by_key, key, (uint32_t)areas->all.count));
	return (uint32_t)areas->all.count - 1;
}

uint32_t ht_areas_row(struct ht_area_table *areas, uint32_t index)
{
	const struct ht_mapped_area *area = &areas->all.items[index];
	if (area->kind != HT_MAPPING_ANONYMOUS)
		return ht_areas_find(areas, area->kind, 0,
				     area->kind == HT_MAPPING_FILE ? area->name : "");
	bool is_heap = ht_index_map_get(&areas->heap_callers, area->caller);
	return is_heap ? ht_areas_find(areas, HT_MAPPING_HEAP, 0, "") : index;
}

void ht_areas_deinit(struct ht_area_table *areas)
{
	for (size_t i = 0; i < areas->all.count; i++)
		free(areas->all.items[i].name);
	free(areas->all.items);
	ht_index_map_deinit(&areas->by_key);
	ht_index_map_deinit(&areas->heap_callers);
}

void ht_areas_write_usage(struct ht_area_table *areas, struct ht_output *output)
{
	for (size_t i = 0; i < areas->all.count; i++) {
		struct ht_mapped_area *area = &areas->all.items[i];
		struct ht_area_usage usage = area->usage;
		area->usage = (struct ht_area_usage){ 0 };
		if (memcmp(&usage, &area->written, sizeof(usage)) == 0)
			continue;
		if (!area->number) {
			area->number = ++areas->written_count;
			ht_print_record(
				output, HT_RECORD_AREA,
				.area = { area->kind, area->trace, ht_slice_of(area->name) });
		}
		ht_print_record(output, HT_RECORD_USAGE,
				.usage = { area->number, usage.reserved, usage.accessible,
					   usage.resident });
		area->written = usage;
	}
}
