/* Follows the address space, and with --pages-as-heap charges it to stacks. */
#include <sys/param.h>

#include "analyzer/replay/replay.h"
#include "common/format/format.h"

enum ht_mapping_kind ht_read_mapping_kind(struct ht_cursor *fields)
{
	struct ht_slice word = ht_cursor_word(fields);
	for (enum ht_mapping_kind kind = 0; kind < HT_MAPPING_KIND_COUNT; kind++)
		if (ht_slice_is(word, ht_mapping_kind_word(kind)))
			return kind;
	return HT_MAPPING_ANONYMOUS;
}

static struct ht_error *read_place(struct ht_cursor *fields, struct ht_range *ret)
{
	uint64_t size = 0;
	struct ht_error *error =
		ht_read_number(fields, "an address", HT_MAX_AMOUNT / 2, &ret->start);
	if (!error)
		error = ht_read_number(fields, "a size", HT_MAX_AMOUNT / 2, &size);
	ret->end = ret->start + size;
	return error;
}

static void release_place(struct ht_replay *replay, const struct ht_range *place)
{
	struct ht_range_map *ranges = &replay->memory.ranges;
	for (struct ht_range piece; ht_range_map_take(ranges, place->start, place->end, &piece);)
		if (replay->query->ignores_heap)
			ht_replay_release(replay, piece.tag, piece.owner,
					  (int64_t)(piece.end - piece.start), piece.birth);
	ht_must(!ranges->failed);
}

static uint32_t labelled_stack(struct ht_replay *replay, uint32_t trace, const char *outer,
			       uint32_t inner)
{
	struct ht_memory_replay *memory = &replay->memory;
	struct ht_profile *profile = replay->profile;
	uint32_t label = ht_intern_string(&profile->table.strings, outer);
	/* A stack has one label or two, and two only if it has no trace. */
	uint64_t key = ht_pair(label, trace ? trace : inner);
	if (!ht_index_map_get(&memory->labelled_stacks, key)) {
		ht_push(&memory->labelled,
			(struct ht_labelled_stack){ (uint32_t)profile->stacks.count,
						    { label, inner } });
		ht_push(&profile->stacks, (struct ht_stack){ .trace = trace });
		ht_map_put(&memory->labelled_stacks, key, profile->stacks.count);
	}
	return ht_index_map_get(&memory->labelled_stacks, key) - 1;
}

static bool names_arena(const struct ht_profile *profile, uint32_t trace)
{
	const struct ht_ip *ip = &profile->table.ips.items[profile->table.traces.items[trace].ip];
	const struct ht_frame *frames = ht_ip_frames(&profile->table, ip);
	for (uint32_t i = 0; i < ip->frame_count; i++)
		if (strstr(ht_profile_string(profile, frames[i].function), "new_heap"))
			return true;
	return false;
}

static uint32_t stack_of_mapping(struct ht_replay *replay, enum ht_mapping_kind kind,
				 uint32_t trace, struct ht_slice name)
{
	static const char *const descriptions[] = {
		[HT_MAPPING_HEAP] = "malloc heap",	     [HT_MAPPING_ARENA] = "malloc arena",
		[HT_MAPPING_BLOCK] = "malloc block",	     [HT_MAPPING_STACK] = "thread stack",
		[HT_MAPPING_ANONYMOUS] = "anonymous memory", [HT_MAPPING_FILE] = "mapped file",
	};
	struct ht_profile *profile = replay->profile;
	if (kind == HT_MAPPING_OWN)
		return labelled_stack(replay, 0, "[heaptrace's own]", 0);
	if (trace && kind == HT_MAPPING_ARENA && !names_arena(profile, trace))
		return labelled_stack(replay, trace, descriptions[kind], 0);
	if (trace)
		return ht_replay_stack(replay, trace);
	return labelled_stack(
		replay, 0, profile->memory.has_mappings ? "[no call seen]" : "[present at start]",
		ht_intern_printable(&profile->table.strings,
				    name.length ? name : ht_slice_of(descriptions[kind])));
}

struct ht_error *ht_on_map(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_memory *memory = &replay->profile->memory;
	struct ht_range range = { 0 };
	uint64_t protection, thread = 0;
	uint32_t trace = 0;
	struct ht_error *error = read_place(fields, &range);
	if (!error)
		error = ht_read_number(fields, "a protection", UINT8_MAX, &protection);
	enum ht_mapping_kind kind = ht_read_mapping_kind(fields);
	if (!error)
		error = ht_read_index(fields, "a stack index", replay->profile->table.traces.count,
				      &trace);
	if (!error)
		error = ht_read_number(fields, "a thread", UINT32_MAX, &thread);
	if (error || replay->window == HT_WINDOW_CLOSED || range.start == range.end)
		return error;

	memory->has_older_heap |= !memory->has_mappings && kind <= HT_MAPPING_BLOCK;
	release_place(replay, &range);
	if (replay->query->ignores_heap) {
		range.tag = stack_of_mapping(replay, kind, trace, ht_cursor_rest(fields));
		range.owner = (uint32_t)MAX(thread, 1);
		range.birth = replay->ticks;
		error = ht_replay_charge(replay, range.tag, range.owner,
					 (int64_t)(range.end - range.start));
	}
	ht_range_map_add(&replay->memory.ranges, range);
	ht_must(!replay->memory.ranges.failed);
	return error;
}

struct ht_error *ht_on_unmap(struct ht_replay *replay, struct ht_cursor *fields)
{
	struct ht_range place = { 0 };
	struct ht_error *error = read_place(fields, &place);
	if (!error && replay->window != HT_WINDOW_CLOSED)
		release_place(replay, &place);
	return error;
}

struct ht_error *ht_on_pages(struct ht_replay *replay, struct ht_cursor *fields)
{
	replay->profile->memory.has_mappings = true;
	replay->profile->memory.misses_libc = !ht_slice_is(ht_cursor_word(fields), "all");
	return NULL;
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

void ht_mappings_finish(struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	struct ht_index_map known = { 0 };
	ht_for_each (labelled, &replay->memory.labelled) {
		uint32_t *trace = &profile->stacks.items[labelled->stack].trace;
		for (size_t i = 0; i < HT_COUNT(labelled->labels) && labelled->labels[i]; i++)
			*trace = add_label(&profile->table, &known, *trace, labelled->labels[i]);
	}
	ht_index_map_deinit(&known);
	/* Mappings are never sampled. */
	if ((profile->counts_pages = replay->query->ignores_heap))
		profile->sample_bytes = 0;
}

void ht_mappings_deinit(struct ht_memory_replay *memory)
{
	ht_range_map_deinit(&memory->ranges);
	free(memory->labelled.items);
	ht_index_map_deinit(&memory->labelled_stacks);
}
