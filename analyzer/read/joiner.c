#include "analyzer/read/joiner.h"

#define LARGE_SIZE 0x80000000u

void ht_joiner_begin_part(struct ht_joiner *joiner)
{
	joiner->ips.count = joiner->traces.count = joiner->infos.count = 0;
	ht_push(&joiner->ips, 0);
	ht_push(&joiner->traces, 0);
	joiner->earlier_areas = joiner->area_count;
}

void ht_joiner_deinit(struct ht_joiner *joiner)
{
	ht_interner_deinit(&joiner->known_ips);
	ht_index_map_deinit(&joiner->known_traces);
	ht_index_map_deinit(&joiner->known_infos);
	ht_index_map_deinit(&joiner->large_sizes);
	ht_text_deinit(&joiner->key);
	free(joiner->ips.items);
	free(joiner->traces.items);
	free(joiner->infos.items);
}

bool ht_joiner_add_ip(struct ht_joiner *joiner, struct ht_stack_table *table)
{
	const struct ht_ip *ip = ht_last(&table->ips);
	uint64_t place[] = { ip->address, ip->module };
	struct ht_text *key = &joiner->key;
	key->length = 0;
	ht_text_append(key, (const char *)place, sizeof(place));
	ht_text_append(key, (const char *)ht_ip_frames(table, ip),
		       ip->frame_count * sizeof(struct ht_frame));
	ht_must(!key->failed);
	uint32_t number = ht_intern(&joiner->known_ips, key->bytes, key->length);
	ht_push(&joiner->ips, number);
	if (number == table->ips.count - 1)
		return true;
	table->frames.count = ip->first_frame;
	table->ips.count--;
	return false;
}

/* The key's number in the map, from 1. It is added if it is new. */
static uint32_t number_of(struct ht_index_map *map, uint64_t key)
{
	uint32_t number = ht_index_map_get(map, key);
	if (!number)
		ht_map_put(map, key, map->count + 1);
	return number ? number : (uint32_t)map->count;
}

bool ht_joiner_add_trace(struct ht_joiner *joiner, struct ht_trace *trace)
{
	size_t known = joiner->known_traces.count;
	*trace = (struct ht_trace){ joiner->ips.items[trace->ip],
				    joiner->traces.items[trace->parent] };
	ht_push(&joiner->traces,
		number_of(&joiner->known_traces, ht_pair(trace->ip, trace->parent)));
	return joiner->known_traces.count != known;
}

/* Joined infos count from 1, since heaptrack's count of temporaries treats number 0 specially. */
bool ht_joiner_add_info(struct ht_joiner *joiner, struct ht_allocation_info_record *info)
{
	size_t known = joiner->known_infos.count;
	uint64_t size = info->requested ? info->requested : info->size;
	uint32_t code = size < LARGE_SIZE ? (uint32_t)size
					  : LARGE_SIZE | number_of(&joiner->large_sizes, size);
	info->trace = joiner->traces.items[info->trace];
	ht_push(&joiner->infos,
		number_of(&joiner->known_infos, ht_pair((uint32_t)info->trace, code)));
	return joiner->known_infos.count != known;
}

void ht_joiner_renumber_events(const struct ht_joiner *joiner, struct ht_heap_event *events,
			       size_t count)
{
	for (size_t i = 0; i < count; i++)
		events[i].key = joiner->infos.items[ht_event_info(&events[i])] |
				(events[i].key & HT_RELEASE_BIT);
}

void ht_joiner_renumber(struct ht_joiner *joiner, struct ht_record *record)
{
	joiner->area_count += record->type == HT_RECORD_AREA;
	for (const struct ht_field_layout *field = ht_record_layouts[record->type].fields;
	     field->kind != HT_FIELD_NONE; field++) {
		if (field->kind != HT_FIELD_INDEX)
			continue;
		uint64_t *index = (uint64_t *)(void *)((char *)record + field->offset);
		if (field->series == HT_SERIES_IPS)
			*index = joiner->ips.items[*index];
		else if (field->series == HT_SERIES_TRACES)
			*index = joiner->traces.items[*index];
		else if (field->series == HT_SERIES_AREAS && *index)
			*index += joiner->earlier_areas;
	}
}
