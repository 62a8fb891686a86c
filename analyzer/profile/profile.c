#include "analyzer/profile/profile.h"

void ht_profile_init(struct ht_profile *profile)
{
	*profile = (struct ht_profile){ 0 };
	ht_stack_table_init(&profile->table);
}

void ht_profile_deinit(struct ht_profile *profile)
{
	ht_stack_table_deinit(&profile->table);
	ht_stacks_deinit(&profile->stacks);
	free(profile->threads.items);
	free(profile->parts.items);
	free(profile->sizes.items);
	free(profile->habits.items);
	ht_for_each (process, &profile->processes)
		ht_timeline_deinit(&process->timeline);
	free(profile->processes.items);
	ht_stacks_deinit(&profile->base_stacks);
	free(profile->scans.attempts.items);
	ht_holdings_deinit(&profile->scans.holdings);
	free(profile->suppressions.items);
	free(profile->memory.areas.items);
	ht_timeline_deinit(&profile->timeline);
	ht_timeline_deinit(&profile->combined);
	ht_messages_deinit(&profile->allocators);
	ht_messages_deinit(&profile->scope);
	ht_messages_deinit(&profile->warnings);
	ht_messages_deinit(&profile->notes);
	*profile = (struct ht_profile){ 0 };
}

void ht_profile_total_losses(struct ht_profile *profile)
{
	struct ht_amount direct = { 0 }, indirect = { 0 };
	ht_for_each (loss, &profile->stacks.losses) {
		ht_amount_add(&direct, loss->direct, 1);
		ht_amount_add(&indirect, loss->indirect, 1);
	}
	profile->totals.costs.of[HT_COST_UNREACHABLE] = direct.bytes + indirect.bytes;
	profile->totals.blocks.unreachable = direct.blocks + indirect.blocks;
	profile->totals.blocks.indirect = indirect;
}

struct ht_stack_size *ht_profile_size(struct ht_profile *profile, struct ht_size_index *index,
				      struct ht_stack_size wanted)
{
	ht_must(!(profile->stacks.count >> HT_STACK_BITS));
	uint64_t kind = (uint64_t)wanted.size << 1 | wanted.is_realloc;
	if (!ht_index_map_get(&index->numbers, kind))
		ht_map_put(&index->numbers, kind, index->numbers.count + 1);
	uint64_t key = ht_pair(wanted.stack, ht_index_map_get(&index->numbers, kind));
	if (!ht_index_map_get(&index->entries, key)) {
		wanted.calls = 0;
		ht_push(&profile->sizes, wanted);
		ht_map_put(&index->entries, key, profile->sizes.count);
	}
	return &profile->sizes.items[ht_index_map_get(&index->entries, key) - 1];
}

void ht_size_index_deinit(struct ht_size_index *index)
{
	ht_index_map_deinit(&index->numbers);
	ht_index_map_deinit(&index->entries);
}

struct ht_error *ht_explain_missing_memory(const struct ht_profile *profile)
{
	const struct ht_memory *memory = &profile->memory;
	if (!profile->has_threads)
		return ht_error_create("heaptrack does not record mappings; record with heaptrace");
	if (!memory->has_mappings)
		return ht_error_create(
			"the recording has no mappings; record again without HEAPTRACE_PAGES=0");
	if (memory->denial)
		return ht_error_create(
			"the writer was not allowed to sample residency (the program's /proc "
			"files: %s); record where /proc is mounted and the program is dumpable",
			ht_profile_string(profile, memory->denial));
	return ht_error_create("the recording ends before the first sample of residency; "
			       "--pages-as-heap shows what was mapped");
}
