#include "analyzer/profile/profile.h"

void ht_profile_init(struct ht_profile *profile)
{
	*profile = (struct ht_profile){ 0 };
	ht_stack_table_init(&profile->table);
}

void ht_profile_deinit(struct ht_profile *profile)
{
	ht_stack_table_deinit(&profile->table);
	free(profile->stacks.items);
	free(profile->threads.items);
	free(profile->sizes.items);
	free(profile->suppressions.items);
	free(profile->memory.areas.items);
	ht_timeline_deinit(&profile->timeline);
	ht_messages_deinit(&profile->allocators);
	ht_messages_deinit(&profile->scope);
	ht_messages_deinit(&profile->warnings);
	ht_messages_deinit(&profile->notes);
	*profile = (struct ht_profile){ 0 };
}

static int by_size(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_size_count *)a)->size,
			  ((const struct ht_size_count *)b)->size);
}

void ht_profile_sort_sizes(struct ht_profile *profile)
{
	size_t kept = 0;
	ht_for_each (size, &profile->sizes)
		if (size->calls)
			profile->sizes.items[kept++] = *size;
	profile->sizes.count = kept;
	ht_sort(&profile->sizes, by_size, NULL);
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
