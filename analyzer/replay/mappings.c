#include "analyzer/replay/mappings.h"

#include <sys/param.h>

static void release_range(struct ht_mapping_replay *mappings, uint64_t start, uint64_t end)
{
	struct ht_range_map *ranges = &mappings->ranges;
	for (struct ht_range piece; ht_range_map_take(ranges, start, end, &piece);)
		if (mappings->ledger->query->ignores_heap)
			ht_ledger_release(mappings->ledger, piece.tag, piece.owner,
					  (int64_t)(piece.end - piece.start), piece.birth);
	ht_must(!ranges->failed);
}

static uint32_t labelled_stack(struct ht_mapping_replay *mappings, uint32_t trace,
			       const char *outer, uint32_t inner)
{
	struct ht_profile *profile = mappings->ledger->profile;
	uint32_t label = ht_intern_string(&profile->table.strings, outer);
	/* A stack has one label or two, and two only if it has no trace. */
	uint64_t key = ht_pair(label, trace ? trace : inner);
	if (!ht_index_map_get(&mappings->labelled_stacks, key)) {
		ht_push(&mappings->labelled,
			(struct ht_labelled_stack){ (uint32_t)profile->stacks.count,
						    { label, inner } });
		ht_push(&profile->stacks, (struct ht_stack){ .trace = trace });
		ht_map_put(&mappings->labelled_stacks, key, profile->stacks.count);
	}
	return ht_index_map_get(&mappings->labelled_stacks, key) - 1;
}

/* Whether the stack ends in glibc's new_heap, which already shows that it maps an arena. */
static bool names_arena(const struct ht_profile *profile, uint32_t trace)
{
	const struct ht_ip *ip = &profile->table.ips.items[profile->table.traces.items[trace].ip];
	const struct ht_frame *frames = ht_ip_frames(&profile->table, ip);
	for (uint32_t i = 0; i < ip->frame_count; i++)
		if (strstr(ht_profile_string(profile, frames[i].function), "new_heap"))
			return true;
	return false;
}

static uint32_t stack_of_mapping(struct ht_mapping_replay *mappings, enum ht_mapping_kind kind,
				 uint32_t trace, struct ht_slice name)
{
	static const char *const descriptions[] = {
		[HT_MAPPING_HEAP] = "malloc heap",	     [HT_MAPPING_ARENA] = "malloc arena",
		[HT_MAPPING_BLOCK] = "malloc block",	     [HT_MAPPING_STACK] = "thread stack",
		[HT_MAPPING_ANONYMOUS] = "anonymous memory", [HT_MAPPING_FILE] = "mapped file",
	};
	struct ht_profile *profile = mappings->ledger->profile;
	if (kind == HT_MAPPING_OWN)
		return labelled_stack(mappings, 0, "[heaptrace's own]", 0);
	if (trace && kind == HT_MAPPING_ARENA && !names_arena(profile, trace))
		return labelled_stack(mappings, trace, descriptions[kind], 0);
	if (trace)
		return ht_ledger_stack(mappings->ledger, trace);
	return labelled_stack(
		mappings, 0, profile->memory.has_mappings ? "[no call seen]" : "[present at start]",
		ht_intern_printable(&profile->table.strings,
				    name.length ? name : ht_slice_of(descriptions[kind])));
}

struct ht_error *ht_mappings_map(struct ht_mapping_replay *mappings,
				 const struct ht_map_record *map)
{
	struct ht_ledger *ledger = mappings->ledger;
	struct ht_memory *memory = &ledger->profile->memory;
	if (ledger->clock->window == HT_WINDOW_CLOSED || !map->size)
		return NULL;

	/* The mappings that were present at the start come before the `#pages` record. */
	memory->has_older_heap |= !memory->has_mappings && map->kind <= HT_MAPPING_BLOCK;
	struct ht_range range = { .start = map->start, .end = map->start + map->size };
	release_range(mappings, range.start, range.end);
	struct ht_error *error = NULL;
	if (ledger->query->ignores_heap) {
		range.tag = stack_of_mapping(mappings, map->kind, (uint32_t)map->trace, map->name);
		range.owner = (uint32_t)MAX(map->thread, 1);
		range.birth = ledger->clock->ticks;
		error = ht_ledger_charge(ledger, range.tag, range.owner, (int64_t)map->size);
	}
	ht_range_map_add(&mappings->ranges, range);
	ht_must(!mappings->ranges.failed);
	return error;
}

void ht_mappings_unmap(struct ht_mapping_replay *mappings, const struct ht_page_range_record *unmap)
{
	if (mappings->ledger->clock->window != HT_WINDOW_CLOSED)
		release_range(mappings, unmap->start, unmap->start + unmap->size);
}

/* The label takes its caller's module, so that it counts as that library's code. */
static uint32_t add_label(struct ht_stack_table *table, struct ht_index_map *known, uint32_t parent,
			  uint32_t label)
{
	uint32_t trace = ht_index_map_get(known, ht_pair(parent, label));
	if (trace)
		return trace;
	struct ht_ip ip = { .module = table->ips.items[table->traces.items[parent].ip].module,
			    .first_frame = (uint32_t)table->frames.count,
			    .frame_count = 1 };
	ht_push(&table->frames, (struct ht_frame){ .function = label });
	ht_push(&table->traces, (struct ht_trace){ (uint32_t)table->ips.count, parent });
	ht_push(&table->ips, ip);
	ht_map_put(known, ht_pair(parent, label), table->traces.count - 1);
	return (uint32_t)table->traces.count - 1;
}

void ht_mappings_finish(struct ht_mapping_replay *mappings)
{
	struct ht_profile *profile = mappings->ledger->profile;
	struct ht_index_map known = { 0 };
	ht_for_each (labelled, &mappings->labelled) {
		uint32_t *trace = &profile->stacks.items[labelled->stack].trace;
		for (size_t i = 0; i < HT_COUNT(labelled->labels) && labelled->labels[i]; i++)
			*trace = add_label(&profile->table, &known, *trace, labelled->labels[i]);
	}
	ht_index_map_deinit(&known);
	/* Mappings are never sampled. */
	if ((profile->counts_pages = mappings->ledger->query->ignores_heap))
		profile->sample_bytes = 0;
}

void ht_mappings_deinit(struct ht_mapping_replay *mappings)
{
	ht_range_map_deinit(&mappings->ranges);
	free(mappings->labelled.items);
	ht_index_map_deinit(&mappings->labelled_stacks);
}
