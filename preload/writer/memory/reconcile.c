#include "preload/writer/memory/reconcile.h"

#include <sys/mman.h>
#include <sys/param.h>

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* An arena's heap is aligned to its size, and is accessible only as far as it has grown. */
static bool begins_arena(const struct ht_maps *maps, size_t index)
{
	if (index + 1 >= maps->entries.count)
		return false;
	const struct ht_maps_entry *used = &maps->entries.items[index], *rest = used + 1;
	return used->start % HT_ARENA_BYTES == 0 && used->protection == (PROT_READ | PROT_WRITE) &&
	       rest->start == used->end && rest->end == used->start + HT_ARENA_BYTES &&
	       rest->protection == PROT_NONE && !*ht_maps_name(maps, used) &&
	       !*ht_maps_name(maps, rest);
}

static uint32_t guess_area(struct ht_area_table *areas, const struct ht_maps *maps, size_t index,
			   uint32_t trace)
{
	static const struct {
		const char *prefix;
		enum ht_mapping_kind kind;
		bool keeps_name;
	} names[] = {
		{ "[heap]", HT_MAPPING_HEAP, true },
		{ "[stack]", HT_MAPPING_STACK, true },
		{ "[anon", HT_MAPPING_ANONYMOUS, true },
		{ "/dev/zero", HT_MAPPING_ANONYMOUS, false },
		{ "/memfd:heaptrace ", HT_MAPPING_OWN, false },
	};
	const struct ht_maps_entry *entry = &maps->entries.items[index];
	const char *name = ht_maps_name(maps, entry);
	for (size_t i = 0; i < HT_COUNT(names); i++)
		if (starts_with(name, names[i].prefix))
			return ht_areas_find(areas, names[i].kind, trace,
					     names[i].keeps_name ? name : "");
	if (*name)
		return ht_areas_find(areas, HT_MAPPING_FILE, trace, name);
	bool is_arena = begins_arena(maps, index) || (index && begins_arena(maps, index - 1));
	return ht_areas_find(areas, is_arena ? HT_MAPPING_ARENA : HT_MAPPING_ANONYMOUS, trace, "");
}

static void remove_if_mapped(struct ht_mappings *mappings, uint64_t start, uint64_t end)
{
	const struct ht_range *range = ht_range_map_next(&mappings->ranges, start);
	if (start < end && range && range->start < end)
		ht_mappings_remove(mappings, MAX(start, range->start), end, 0);
}

static void reconcile_entry(struct ht_mappings *mappings, const struct ht_maps *maps, size_t index,
			    uint64_t at, uint64_t end, struct ht_call_origin origin)
{
	uint8_t protection = maps->entries.items[index].protection;
	while (at < end) {
		const struct ht_range *range = ht_range_map_next(&mappings->ranges, at);
		bool is_known = range && range->start <= at;
		uint64_t until = !range ? end : MIN(end, is_known ? range->end : range->start);
		if (!is_known) {
			uint32_t area = guess_area(&mappings->areas, maps, index, origin.trace);
			ht_mappings_add(mappings,
					(struct ht_range){ .start = at,
							   .end = until,
							   .tag = area,
							   .protection = protection },
					origin.thread);
		} else if (range->protection != protection) {
			ht_mappings_protect(mappings, at, until, protection, 0);
		}
		at = until;
	}
}

void ht_mappings_reconcile(struct ht_mappings *mappings, const struct ht_maps *maps, uint64_t start,
			   uint64_t end, struct ht_call_origin origin)
{
	/* Removals come first, so that what has moved is never counted twice. */
	uint64_t gap = start;
	for (size_t i = 0; i < maps->entries.count && gap < end; i++) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		if (entry->start > gap)
			remove_if_mapped(mappings, gap, MIN(entry->start, end));
		gap = MAX(gap, entry->end);
	}
	remove_if_mapped(mappings, gap, end);

	for (size_t i = 0; i < maps->entries.count; i++) {
		const struct ht_maps_entry *entry = &maps->entries.items[i];
		reconcile_entry(mappings, maps, i, MAX(entry->start, start), MIN(entry->end, end),
				origin);
	}
}
