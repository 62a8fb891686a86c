#include "preload/writer/scan/nodes.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "preload/writer/base/tables.h"

enum {
	DIGIT_BITS = 11,
	DIGITS = 1 << DIGIT_BITS,
	CLUSTER_GAP = 4 << 20,
	FOUND_AT_ONCE = 64
};

static void count_block(void *count, uint64_t address, uint32_t info)
{
	(void)address, (void)info;
	++*(uint64_t *)count;
}

uint64_t ht_count_live_blocks(const struct ht_heap *heap)
{
	uint64_t count = 0;
	ht_live_blocks_visit(&heap->live, count_block, &count);
	return count;
}

static bool allocate_nodes(struct ht_scan_nodes *nodes, size_t capacity)
{
	nodes->starts = ht_calloc_large(capacity + 1, sizeof(*nodes->starts));
	nodes->class_of = ht_calloc_large(capacity + 1, sizeof(*nodes->class_of));
	return nodes->starts && nodes->class_of && capacity < HT_INDEX_LIMIT;
}

static void append(struct ht_scan_nodes *nodes, uint64_t start, size_t class)
{
	nodes->starts[nodes->count] = start;
	nodes->class_of[nodes->count++] = (uint32_t) class;
}

/* Exchanges the two arrays of nodes, but nothing else. */
static void swap_nodes(struct ht_scan_nodes *a, struct ht_scan_nodes *b)
{
	struct ht_scan_nodes old = *a;
	a->count = b->count, a->starts = b->starts, a->class_of = b->class_of;
	b->count = old.count, b->starts = old.starts, b->class_of = old.class_of;
}

struct block_collector {
	struct ht_scan_nodes *nodes;
	const struct ht_info_table *infos;
	uint32_t *class_of_info; /* Plus 1. */
	bool has_failed;
};

static void collect_block(void *context, uint64_t address, uint32_t info)
{
	struct block_collector *collector = context;
	struct ht_scan_nodes *nodes = collector->nodes;
	uint32_t *known = &collector->class_of_info[info];
	if (!*known) {
		struct ht_node_class class = { ht_info_size(collector->infos, info),
					       ht_info_trace(collector->infos, info), true,
					       address <= INT64_MAX /* Not a pool's. */ };
		collector->has_failed |= !ht_array_push(&nodes->classes, class);
		*known = (uint32_t)nodes->classes.count;
	}
	if (collector->has_failed)
		return;
	append(nodes, ht_untagged(address), *known - 1);
	ht_add_node(&nodes->counted, &nodes->classes.items[*known - 1]);
}

static bool append_uncounted(struct ht_scan_nodes *to, struct ht_scan_nodes *owner,
			     struct ht_address_span span)
{
	append(to, ht_untagged(span.start), owner->classes.count);
	return ht_array_push(&owner->classes,
			     (struct ht_node_class){ .size = span.end - span.start });
}

/* A radix sort, which is ten times as fast as qsort for millions of blocks. */
static bool sort_nodes(struct ht_scan_nodes *nodes)
{
	uint64_t varying = 0;
	for (size_t i = 0; i < nodes->count; i++)
		varying |= nodes->starts[i] ^ nodes->starts[0];
	struct ht_scan_nodes sorted = { .count = nodes->count };
	bool has_memory = allocate_nodes(&sorted, nodes->count);
	while (has_memory && varying) {
		int shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		uint32_t places[DIGITS + 1] = { 0 };
		for (size_t i = 0; i < nodes->count; i++)
			places[(nodes->starts[i] >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			places[digit] += places[digit - 1];
		for (size_t i = 0; i < nodes->count; i++) {
			uint32_t place = places[(nodes->starts[i] >> shift) % DIGITS]++;
			sorted.starts[place] = nodes->starts[i];
			sorted.class_of[place] = nodes->class_of[i];
		}
		swap_nodes(nodes, &sorted);
	}
	ht_scan_nodes_deinit(&sorted);
	return has_memory;
}

static uint64_t end_of(const struct ht_scan_nodes *nodes, size_t node)
{
	return nodes->starts[node] + MAX(ht_node_class(nodes, (uint32_t)node)->size, 1);
}

/* Of the blocks at one address, puts the outermost first. Returns whether any blocks overlap. */
static bool order_overlaps(struct ht_scan_nodes *nodes)
{
	bool has_overlap = false;
	for (size_t i = 1; i < nodes->count; i++) {
		has_overlap |= nodes->starts[i] < end_of(nodes, i - 1);
		for (size_t at = i; at && nodes->starts[at - 1] == nodes->starts[at] &&
				    end_of(nodes, at - 1) < end_of(nodes, at);
		     at--) {
			uint32_t class = nodes->class_of[at];
			nodes->class_of[at] = nodes->class_of[at - 1];
			nodes->class_of[at - 1] = class;
		}
	}
	return has_overlap;
}

struct open_block {
	uint32_t node;
	uint64_t end;
};

struct nesting {
	struct ht_scan_nodes *nodes;
	struct ht_scan_nodes flat;
	HT_ARRAY(struct open_block) open; /* Those around the current address, outermost first. */
};

static bool add_link(struct ht_scan_nodes *nodes, size_t from, size_t to)
{
	return ht_array_push(&nodes->links, (struct ht_node_link){ (uint32_t)from, (uint32_t)to });
}

/* Closes the blocks that end by `next`, and adds the remainders that begin before it. */
static bool close_blocks(struct nesting *nesting, uint64_t next)
{
	uint64_t at = 0;
	for (; nesting->open.count; nesting->open.count--) {
		struct open_block block = nesting->open.items[nesting->open.count - 1];
		size_t remainder = nesting->flat.count;
		struct ht_address_span rest = { at, MIN(block.end, next) };
		if (at && rest.start < rest.end &&
		    !(append_uncounted(&nesting->flat, nesting->nodes, rest) &&
		      add_link(nesting->nodes, block.node, remainder) &&
		      add_link(nesting->nodes, remainder, block.node)))
			return false;
		if (block.end > next)
			break;
		at = MAX(at, block.end);
	}
	return true;
}

static int by_origin(const void *left, const void *right)
{
	const struct ht_node_link *a = left, *b = right;
	return (a->from > b->from) - (a->from < b->from);
}

static bool resolve_nesting(struct ht_scan_nodes *nodes)
{
	struct nesting nesting = { .nodes = nodes };
	bool has_memory = allocate_nodes(&nesting.flat, 2 * nodes->count);
	for (size_t i = 0; has_memory && i < nodes->count; i++) {
		has_memory = close_blocks(&nesting, nodes->starts[i]);
		struct open_block block = { (uint32_t)nesting.flat.count, end_of(nodes, i) };
		append(&nesting.flat, nodes->starts[i], nodes->class_of[i]);
		size_t depth = nesting.open.count;
		has_memory = has_memory &&
			     (!depth ||
			      add_link(nodes, block.node, nesting.open.items[depth - 1].node)) &&
			     ht_array_push(&nesting.open, block);
	}
	has_memory = has_memory && close_blocks(&nesting, UINT64_MAX);
	swap_nodes(nodes, &nesting.flat);
	ht_scan_nodes_deinit(&nesting.flat);
	free(nesting.open.items);
	if (has_memory)
		qsort(nodes->links.items, nodes->links.count, sizeof(*nodes->links.items),
		      by_origin);
	return has_memory;
}

/* The slices are about as many as the nodes. One more entry ends the last of them. */
static bool add_cluster(struct ht_scan_nodes *nodes, size_t first, size_t end)
{
	struct ht_node_cluster cluster = { nodes->starts[first], end_of(nodes, end - 1), 0,
					   nodes->slices.count };
	uint64_t span = cluster.end - cluster.start;
	while (span >> cluster.slice_shift > end - first)
		cluster.slice_shift++;
	size_t count = (size_t)(span >> cluster.slice_shift) + 2;
	if (!ht_array_reserve(&nodes->slices, nodes->slices.count + count))
		return false;
	ht_prefer_huge_pages(nodes->slices.items + nodes->slices.count, count * sizeof(uint32_t));
	for (size_t slice = 0, node = first; slice < count; slice++) {
		while (node < end &&
		       (nodes->starts[node] - cluster.start) >> cluster.slice_shift < slice)
			node++;
		nodes->slices.items[nodes->slices.count++] = (uint32_t)node;
	}
	return ht_array_push(&nodes->clusters, cluster);
}

static struct ht_node_ranges ranges_of(const struct ht_node_cluster *clusters, size_t count)
{
	const struct ht_node_cluster *high = clusters;
	for (const struct ht_node_cluster *next = clusters + 1; next < clusters + count; next++)
		if (high == clusters || next->start - next[-1].end > high->start - high[-1].end)
			high = next;
	return (struct ht_node_ranges){ clusters->start,
					high == clusters ? 0 : high[-1].end - clusters->start,
					high->start, clusters[count - 1].end - high->start };
}

static bool index_nodes(struct ht_scan_nodes *nodes)
{
	for (size_t first = 0, next = 1; first < nodes->count; next++) {
		if (next < nodes->count &&
		    nodes->starts[next] < end_of(nodes, next - 1) + CLUSTER_GAP)
			continue;
		if (!add_cluster(nodes, first, next))
			return false;
		first = next;
	}
	if (nodes->count)
		nodes->ranges = ranges_of(nodes->clusters.items, nodes->clusters.count);
	return true;
}

static bool collect_unsorted(struct ht_scan_nodes *nodes, const struct ht_heap *heap)
{
	HT_AUTO_FREE uint32_t *class_of_info = calloc(heap->infos.all.count, sizeof(uint32_t));
	if (!class_of_info ||
	    !allocate_nodes(nodes, (size_t)ht_count_live_blocks(heap) + heap->runtime_blocks.count))
		return false;
	struct block_collector collector = { nodes, &heap->infos, class_of_info, false };
	ht_live_blocks_visit(&heap->live, collect_block, &collector);
	for (size_t i = 0; i < heap->runtime_blocks.count; i++)
		collector.has_failed |=
			!append_uncounted(nodes, nodes, heap->runtime_blocks.items[i]);
	return !collector.has_failed;
}

bool ht_scan_nodes_collect(struct ht_scan_nodes *nodes, const struct ht_heap *heap)
{
	return collect_unsorted(nodes, heap) && sort_nodes(nodes) &&
	       (!order_overlaps(nodes) || resolve_nesting(nodes)) && index_nodes(nodes);
}

/* The slice that address lies in, or NULL if it is in no cluster. */
static const uint32_t *slice_of(const struct ht_scan_nodes *nodes, uint64_t address)
{
	const struct ht_node_cluster *cluster = nodes->clusters.items;
	cluster += ht_partition_point(nodes->clusters.count, i, cluster[i].end <= address);
	return address < cluster->start
		       ? NULL
		       : nodes->slices.items + cluster->first_slice +
				 ((address - cluster->start) >> cluster->slice_shift);
}

static uint32_t find_in_slice(const struct ht_scan_nodes *nodes, const uint32_t *slice,
			      uint64_t address)
{
	const uint64_t *starts = nodes->starts + slice[0];
	uint32_t node = slice[0] - 1 +
			(uint32_t)ht_partition_point(slice[1] - slice[0], i, starts[i] <= address);
	uint64_t offset = address - nodes->starts[node];
	return !offset || offset < ht_node_class(nodes, node)->size ? node : HT_NO_NODE;
}

/* Each step of a search may miss the cache, so it is taken for several words at once. */
void ht_scan_nodes_find(const struct ht_scan_nodes *nodes, const uintptr_t *words, size_t count,
			uint32_t *found)
{
	uint64_t lowest = nodes->clusters.items[0].start;
	uint64_t span = nodes->clusters.items[nodes->clusters.count - 1].end - lowest;
	memset(found, 0xff, count * sizeof(*found));
	for (size_t next = 0; next < count;) {
		const uint32_t *slices[FOUND_AT_ONCE];
		size_t places[FOUND_AT_ONCE], batch = 0;
		for (; next < count && batch < FOUND_AT_ONCE; next++) {
			uint64_t address = ht_untagged(words[next]);
			if (address - lowest >= span || !(slices[batch] = slice_of(nodes, address)))
				continue;
			__builtin_prefetch(slices[batch]);
			places[batch++] = next;
		}
		for (size_t i = 0; i < batch; i++)
			__builtin_prefetch(nodes->starts + *slices[i]);
		for (size_t i = 0; i < batch; i++)
			found[places[i]] =
				find_in_slice(nodes, slices[i], ht_untagged(words[places[i]]));
	}
}

static uintptr_t word_at(const uintptr_t *words, size_t offset)
{
	uintptr_t word;
	memcpy(&word, (const char *)words + offset, sizeof(word));
	return word;
}

/* The top two bytes of a 64-bit address are zero, and an unaligned one's last is in the next word.
 */
static bool may_begin_pointer(const uintptr_t *word)
{
	const uintptr_t ones = UINTPTR_MAX / UINT8_MAX;
	uintptr_t pairs = word[1] | word_at(word, sizeof(*word) - 1);
	bool has_zero_pair = (pairs - ones) & ~pairs & ones << 7;
	return (has_zero_pair || sizeof(*word) < sizeof(uint64_t) || BYTE_ORDER != LITTLE_ENDIAN) &&
	       (word[0] | word[1]);
}

static bool is_in_ranges(struct ht_node_ranges ranges, uint64_t address)
{
	return (address - ranges.low_start < ranges.low_size) |
	       (address - ranges.high_start < ranges.high_size);
}

static uint32_t node_starting_at(const struct ht_scan_nodes *nodes, uint64_t address)
{
	const uint32_t *slice = slice_of(nodes, address);
	uint32_t node = slice ? find_in_slice(nodes, slice, address) : HT_NO_NODE;
	return node != HT_NO_NODE && nodes->starts[node] == address ? node : HT_NO_NODE;
}

void ht_scan_nodes_find_unaligned(const struct ht_scan_nodes *nodes, uintptr_t *words, size_t count,
				  uint32_t *found, _Atomic bool *is_doubtful)
{
	const struct ht_node_ranges ranges = nodes->ranges;
	for (size_t i = 0; i < count; i++) {
		if (!may_begin_pointer(words + i) || found[i] != HT_NO_NODE)
			continue;
#pragma GCC unroll 7
		for (size_t offset = 1; offset < sizeof(*words); offset++) {
			uintptr_t address = word_at(words + i, offset);
			uint32_t node = ht_unlikely(is_in_ranges(ranges, address))
						? node_starting_at(nodes, address)
						: HT_NO_NODE;
			if (node == HT_NO_NODE)
				continue;
			if (address == (uint32_t)address && !(uint8_t)address) {
				atomic_store_explicit(&is_doubtful[node], true,
						      memory_order_relaxed);
				continue;
			}
			words[i] = address;
			found[i] = node;
			break;
		}
	}
}

void ht_scan_nodes_forget_addresses(struct ht_scan_nodes *nodes)
{
	free(nodes->starts);
	free(nodes->links.items);
	free(nodes->clusters.items);
	free(nodes->slices.items);
	*nodes = (struct ht_scan_nodes){ .count = nodes->count,
					 .class_of = nodes->class_of,
					 .classes = nodes->classes,
					 .counted = nodes->counted };
}

void ht_scan_nodes_deinit(struct ht_scan_nodes *nodes)
{
	ht_scan_nodes_forget_addresses(nodes);
	free(nodes->class_of);
	free(nodes->classes.items);
}
