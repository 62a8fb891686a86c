#include "preload/writer/heap/allocation_infos.h"

#include <math.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/output/heap_records.h"

#define CACHE_BYTES (sizeof(struct ht_info_cache_entry) << HT_INFO_CACHE_BITS)

void ht_infos_init(struct ht_info_table *infos, struct ht_output *output,
		   const struct ht_start *start)
{
	*infos = (struct ht_info_table){ .cache = ht_allocate_hot_table(CACHE_BYTES),
					 .sample_bytes = start->sample_bytes };
	ht_stack_tree_init(&infos->stacks, output, start);
	ht_table_push(&infos->all, (struct ht_info_entry){ 0 });
}

uint64_t ht_infos_weight(const struct ht_info_table *infos, uint64_t size)
{
	double chance = -expm1(-(double)size / (double)infos->sample_bytes);
	return size ? (uint64_t)llround((double)size / chance) : 0;
}

static uint32_t add_info(struct ht_info_table *infos, uint32_t node, uint32_t size_code)
{
	uint32_t info = ht_checked_index(infos->all.count);
	ht_table_push(&infos->all, (struct ht_info_entry){ size_code, HT_UNNUMBERED + node });
	return info;
}

/*
 * heaptrack_print takes a release of `a` record 0 for a temporary whenever it follows another
 * release. Record 0 cannot be a dummy, since heaptrack_gui crashes on one that is unused. So the
 * very first block gets a copy of its info to itself, which keeps the error to one at most.
 */
uint32_t ht_infos_assign_number(struct ht_info_table *infos, uint32_t info)
{
	uint64_t size = ht_info_size(infos, info);
	uint32_t node = infos->all.items[info].number & ~HT_UNNUMBERED;
	if (!infos->numbered)
		info = add_info(infos, node, infos->all.items[info].size_code);
	infos->all.items[info].number = infos->numbered++;

	if (infos->sample_bytes)
		ht_print_sampled_info(infos->stacks.output, ht_infos_weight(infos, size), node,
				      size);
	else
		ht_print_info(infos->stacks.output, size, node);
	return info;
}

void ht_infos_finish(struct ht_info_table *infos)
{
	/* Turbopack's reader fails on a file with no `a` record. */
	if (!infos->numbered)
		ht_infos_assign_number(infos, 0);
}

/* Makes a size fit in 32 bits, by numbering the rare ones that do not. */
static uint32_t size_code(struct ht_info_table *infos, uint64_t size)
{
	if (ht_likely(size < HT_LARGE_SIZE))
		return (uint32_t)size;
	uint32_t code = ht_index_map_get(&infos->large_size_codes, size);
	if (!code) {
		code = HT_LARGE_SIZE | ht_checked_index(infos->large_sizes.count);
		ht_check_memory(ht_index_map_put(&infos->large_size_codes, size, code) &&
				ht_array_push(&infos->large_sizes, size));
	}
	return code;
}

uint32_t ht_infos_find_uncached(struct ht_info_table *infos, struct ht_stack_path *path,
				uint64_t size)
{
	uint32_t node = ht_stack_tree_resolve(&infos->stacks, path), code = size_code(infos, size);
	/* Most stacks allocate one size only, so the node itself holds its first info. */
	uint32_t *first = &infos->stacks.nodes.items[node].first_info;
	if (!*first)
		*first = add_info(infos, node, code);
	if (infos->all.items[*first].size_code == code)
		return *first;

	uint64_t key = (uint64_t)node << 32 | code;
	uint32_t info = ht_index_map_get(&infos->later_infos, key);
	if (!info) {
		info = add_info(infos, node, code);
		ht_check_memory(ht_index_map_put(&infos->later_infos, key, info));
	}
	return info;
}

bool ht_infos_forget_range(struct ht_info_table *infos, uint64_t start, uint64_t end)
{
	if (!ht_stack_tree_forget_range(&infos->stacks, start, end))
		return false;
	memset(infos->cache, 0, CACHE_BYTES);
	return true;
}
