#include "preload/writer/heap/allocation_infos.h"

#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/output/heap_records.h"

static size_t cache_bytes(const struct ht_info_table *infos)
{
	return sizeof(*infos->cache) * (infos->cache_mask + 1);
}

void ht_infos_enlarge_cache(struct ht_info_table *infos)
{
	if (infos->cache)
		munmap(infos->cache, cache_bytes(infos));
	infos->cache_mask = (1 << HT_INFO_CACHE_BITS) - 1;
	infos->cache = ht_allocate_hot_table(cache_bytes(infos));
}

static void push_entry(struct ht_info_table *infos, struct ht_info_entry entry)
{
	ht_table_push(&infos->all, entry);
	/* Another thread may be reading this, unless the table was allowed to move. */
	if (ht_unlikely(infos->entries != infos->all.items))
		infos->entries = infos->all.items;
}

void ht_infos_init(struct ht_info_table *infos, struct ht_output *output,
		   const struct ht_start *start)
{
	*infos = (struct ht_info_table){ .cache_mask = (1 << HT_SMALL_INFO_CACHE_BITS) - 1,
					 .sample_bytes = start->sample_bytes,
					 .output = output };
	if (start->is_forked || start->sample_bytes)
		infos->cache = ht_allocate_table(cache_bytes(infos));
	else
		ht_infos_enlarge_cache(infos);
	ht_stack_tree_init(&infos->stacks, start);
	push_entry(infos, (struct ht_info_entry){ 0 });
}

uint64_t ht_infos_weight(const struct ht_info_table *infos, uint64_t size)
{
	double chance = -expm1(-(double)size / (double)infos->sample_bytes);
	return size ? (uint64_t)llround((double)size / chance) : 0;
}

static uint32_t add_info(struct ht_info_table *infos, uint32_t node, uint32_t size_code)
{
	uint32_t info = ht_checked_index(infos->all.count);
	push_entry(infos, (struct ht_info_entry){ size_code, HT_UNNUMBERED + node });
	return info;
}

static bool is_private(const struct ht_info_table *infos, uint32_t info)
{
	return infos->entries[info].size_code >= HT_PRIVATE_SIZE;
}

static void print_true_size(struct ht_info_table *infos, uint64_t size)
{
	ht_print_record(infos->output, HT_RECORD_SIZE,
			.true_size = infos->sample_bytes ? ht_infos_weight(infos, size) : size);
}

static void number_private(struct ht_info_table *infos, uint32_t info)
{
	uint32_t shared = infos->entries[info].number & ~HT_UNNUMBERED;
	if (infos->entries[shared].number >= HT_UNNUMBERED)
		shared = ht_infos_assign_number(infos, shared);
	infos->entries[info].number = infos->entries[shared].number;
	print_true_size(infos, ht_info_size(infos, info));
}

uint64_t ht_infos_release_large(struct ht_info_table *infos, uint32_t info)
{
	uint64_t size = ht_info_size(infos, info);
	if (is_private(infos, info)) {
		print_true_size(infos, size);
		ht_check_memory(ht_array_push(&infos->unused_private, info));
	}
	return size;
}

/*
 * heaptrack_print takes a release of `a` record 0 for a temporary whenever it follows another
 * release. Record 0 cannot be a dummy, since heaptrack_gui crashes on one that is unused. So the
 * very first block gets a copy of its info to itself, which keeps the error to one at most.
 */
uint32_t ht_infos_assign_number(struct ht_info_table *infos, uint32_t info)
{
	if (ht_unlikely(is_private(infos, info))) {
		number_private(infos, info);
		return info;
	}
	uint64_t size = ht_info_size(infos, info);
	uint32_t node = infos->entries[info].number & ~HT_UNNUMBERED;
	if (!infos->numbered)
		info = add_info(infos, node, infos->entries[info].size_code);
	infos->entries[info].number = infos->numbered++;
	ht_table_push(&infos->traces, node);

	if (infos->sample_bytes)
		ht_print_sampled_info(infos->output, ht_infos_weight(infos, size), node, size);
	else
		ht_print_info(infos->output, size, node);
	return info;
}

void ht_infos_mark_resizing(struct ht_info_table *infos)
{
	infos->traces.items[infos->numbered - 1] |= HT_RESIZES;
	ht_print_record(infos->output, .type = HT_RECORD_REALLOC);
}

void ht_infos_finish(struct ht_info_table *infos)
{
	/* Turbopack's reader fails on a file with no `a` record. */
	if (!infos->numbered)
		ht_infos_assign_number(infos, 0);
}

static uint32_t add_large_size(struct ht_info_table *infos, uint64_t size)
{
	uint32_t index =
		ht_checked_index(infos->large_sizes.count * 2) / 2; /* Two bits are flags. */
	ht_check_memory(ht_array_push(&infos->large_sizes, size));
	return index;
}

/* Numbers the rare sizes that do not fit in a code. Returns 0 if it may not add this one. */
static uint32_t large_size_code(struct ht_info_table *infos, uint64_t size, bool may_add)
{
	uint32_t code = ht_index_map_get(&infos->large_size_codes, size);
	if (!code && may_add) {
		code = HT_LARGE_SIZE | add_large_size(infos, size);
		ht_check_memory(ht_index_map_put(&infos->large_size_codes, size, code));
	}
	return code;
}

/* Returns 0 if there is no such info, and it may not add one. */
HT_HOT_PATH uint32_t info_of(struct ht_info_table *infos, uint32_t node, uint64_t size,
			     bool may_add)
{
	uint32_t code = (uint32_t)size;
	if (ht_unlikely(size >= HT_LARGE_SIZE) && !(code = large_size_code(infos, size, may_add)))
		return 0;
	/* Most stacks allocate one size only, so the node itself holds its first info. */
	uint32_t *first = &infos->stacks.nodes.items[node].first_info;
	if (!*first && may_add)
		*first = add_info(infos, node, code);
	if (!*first || infos->entries[*first].size_code == code)
		return *first;

	uint64_t key = (uint64_t)node << 32 | code;
	uint32_t info = ht_index_map_get(&infos->later_infos, key);
	if (!info && may_add) {
		info = add_info(infos, node, code);
		ht_check_memory(ht_index_map_put(&infos->later_infos, key, info));
	}
	return info;
}

/* To the nearest number with four significant bits, which is at most 6.25% away. */
static uint64_t round_size(uint64_t size)
{
	if (size < 16 || size >> 63)
		return size;
	int dropped = 60 - __builtin_clzll(size);
	return ((size >> (dropped - 1)) + 1) >> 1 << dropped;
}

static uint32_t make_private(struct ht_info_table *infos, uint32_t shared, uint64_t size)
{
	if (!infos->unused_private.count) {
		infos->private_count++;
		return add_info(infos, shared, HT_PRIVATE_SIZE | add_large_size(infos, size));
	}
	uint32_t info = infos->unused_private.items[--infos->unused_private.count];
	struct ht_info_entry *entry = &infos->entries[info];
	entry->number = HT_UNNUMBERED + shared;
	infos->large_sizes.items[entry->size_code & ~HT_PRIVATE_SIZE] = size;
	return info;
}

static uint32_t info_limit(const struct ht_info_table *infos)
{
	return infos->stacks.limit / 2;
}

/* A pooled info keeps its stack while there is room. There are only some 500 rounded sizes. */
static __attribute__((noinline)) uint32_t pool(struct ht_info_table *infos, uint32_t node,
					       uint64_t size)
{
	uint32_t limit = info_limit(infos);
	if (!infos->is_full)
		ht_print_warning(
			infos->output,
			"the program exceeds the limit of %" PRIu32 " distinct pairs of a "
			"stack and a size, so later ones are pooled, and may lose their "
			"stacks; calls, bytes, peak and leaks are exact in total, but "
			"temporary allocations are not, and the histogram and heaptrack's "
			"tools show sizes rounded by up to 6%% (raise HEAPTRACE_MAX_STACKS, "
			"or use --sample)",
			limit);
	infos->is_full = true;
	uint64_t rounded = round_size(size);
	bool has_room = infos->all.count - infos->private_count < limit + limit / HT_POOL_SHARE;
	uint32_t shared = info_of(infos, node, rounded, has_room);
	if (!shared)
		shared = info_of(infos, ht_stack_tree_pool_root(&infos->stacks), rounded, true);
	return rounded == size ? shared : make_private(infos, shared, size);
}

/*
 * Both threads would change the table if nothing has a number yet, since the first allocation adds
 * an info. So they would near the limit, where pool() reuses private infos, and prints as well.
 */
bool ht_infos_prepare_overlap(struct ht_info_table *infos, size_t calls)
{
	if (!infos->numbered || infos->all.count + calls > info_limit(infos))
		return false;
	while (infos->all.capacity < infos->all.count + calls)
		infos->entries = infos->all.items = ht_grow_table(
			infos->all.items, &infos->all.capacity, sizeof(*infos->entries));
	ht_check_memory(ht_array_reserve(&infos->large_sizes, infos->large_sizes.count + calls));
	return true;
}

uint32_t ht_infos_find(struct ht_info_table *infos, struct ht_stack_path *path, uint64_t size,
		       struct ht_fingerprint key)
{
	uint32_t node = ht_stack_tree_resolve(&infos->stacks, path);
	uint32_t info = info_of(infos, node, size, infos->all.count <= info_limit(infos));
	if (ht_unlikely(!info) && is_private(infos, info = pool(infos, node, size)))
		return info;
	/* Whether an event is refused must show in its size, even if two keys collide. */
	if (ht_unlikely(size >= HT_IMPOSSIBLE_SIZE))
		return info;
	struct ht_info_cache_entry *entry = ht_info_cache_slot(infos, key);
	uint64_t value = key.second << 32 | info;
	atomic_store_explicit(&entry->check, key.first ^ value, memory_order_relaxed);
	atomic_store_explicit(&entry->value, value, memory_order_relaxed);
	return info;
}

bool ht_infos_forget_range(struct ht_info_table *infos, uint64_t start, uint64_t end)
{
	if (!ht_stack_tree_forget_range(&infos->stacks, start, end))
		return false;
	memset(infos->cache, 0, cache_bytes(infos));
	return true;
}

void ht_info_transfer_begin(struct ht_info_transfer *transfer, struct ht_info_table *infos)
{
	transfer->infos = infos;
	transfer->earlier = *infos;
	transfer->indices = calloc(infos->all.count, sizeof(*transfer->indices));
	ht_check_memory(transfer->indices);
	*infos = (struct ht_info_table){ .cache = memset(infos->cache, 0, cache_bytes(infos)),
					 .cache_mask = infos->cache_mask,
					 .sample_bytes = infos->sample_bytes,
					 .output = infos->output,
					 .stacks = infos->stacks };
	push_entry(infos, (struct ht_info_entry){ 0 });
	ht_stack_transfer_begin(&transfer->stacks, &infos->stacks, infos->output);
}

/* A private info becomes an ordinary one of its true size. */
uint32_t ht_info_transfer(struct ht_info_transfer *transfer, uint32_t earlier)
{
	const struct ht_info_table *from = &transfer->earlier;
	struct ht_info_table *infos = transfer->infos;
	uint32_t info = transfer->indices[earlier];
	if (!info) {
		uint32_t node =
			ht_stack_transfer_node(&transfer->stacks, ht_info_trace(from, earlier));
		info = info_of(infos, node, ht_info_size(from, earlier), true);
		transfer->indices[earlier] = info;
	}
	if (infos->entries[info].number < HT_UNNUMBERED)
		return info;
	info = ht_infos_assign_number(infos, info);
	if (from->traces.items[from->entries[earlier].number] & HT_RESIZES)
		ht_infos_mark_resizing(infos);
	return info;
}

void ht_info_transfer_end(struct ht_info_transfer *transfer)
{
	struct ht_info_table *earlier = &transfer->earlier;
	ht_stack_transfer_end(&transfer->stacks);
	ht_table_free(&earlier->all);
	ht_table_free(&earlier->traces);
	ht_index_map_deinit(&earlier->later_infos);
	ht_index_map_deinit(&earlier->large_size_codes);
	free(earlier->large_sizes.items);
	free(earlier->unused_private.items);
	free(transfer->indices);
}
