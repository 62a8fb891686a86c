#include "preload/writer/heap/stack_tree.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/size.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/output/heap_records.h"

/* A node lists this many children, the last used first. Any more go in a hash map. */
enum {
	LISTED_CHILDREN = 4
};

enum {
	DEFAULT_LIMIT = 32 * 1000 * 1000,
	LOWEST_LIMIT = 100,
	HIGHEST_LIMIT = 1000 * 1000 * 1000,
	POOLED_FRAMES = 4
};

static uint32_t read_limit(void)
{
	const char *text = getenv("HEAPTRACE_MAX_STACKS");
	struct ht_size size = { .value = DEFAULT_LIMIT };
	if (text && *text &&
	    (!ht_parse_size(text, HT_KILO_DECIMAL, &size) || size.has_byte_unit ||
	     size.value < LOWEST_LIMIT || size.value > HIGHEST_LIMIT))
		ht_fail(ht_error_create(
			"HEAPTRACE_MAX_STACKS must be a number from 100 to 1G, such as 64M"));
	return (uint32_t)size.value;
}

void ht_stack_tree_init(struct ht_stack_tree *tree, const struct ht_start *start)
{
	*tree = (struct ht_stack_tree){ .limit = read_limit(),
					.shim_start = start->shim_start,
					.shim_end = start->shim_end };
	ht_table_push(&tree->nodes, (struct ht_stack_node){ 0 });
}

uint32_t ht_checked_index(size_t count)
{
	if (count >= HT_INDEX_LIMIT)
		ht_fail(ht_error_create("the program has more distinct stacks than a recording can "
					"hold (set HEAPTRACE_SAMPLE)"));
	return (uint32_t)count;
}

void ht_stack_definitions_print(struct ht_stack_definitions *definitions, struct ht_output *output)
{
	for (size_t i = 0; i < definitions->addresses.count; i++)
		ht_output_define_address(output, definitions->addresses.items[i]);
	const struct ht_node_definition *nodes = definitions->nodes.items;
	for (size_t i = 0, count = definitions->nodes.count; i < count; i++)
		ht_print_stack_node(output, nodes[i].address, nodes[i].parent);
	if (definitions->exceeded_limit)
		ht_print_warning(
			output,
			"the program's stacks exceed the limit of %" PRIu32 " tree nodes, so "
			"later ones keep at most their innermost %d frames, and suppressions "
			"may miss them; the totals are exact (raise HEAPTRACE_MAX_STACKS, or "
			"use --sample)",
			definitions->exceeded_limit, POOLED_FRAMES);
	definitions->addresses.count = definitions->nodes.count = definitions->exceeded_limit = 0;
}

static bool is_shims(const struct ht_stack_tree *tree, uint64_t ip)
{
	return ip >= tree->shim_start && ip < tree->shim_end;
}

/* Returns 0 for a frame of the shim's, such as that of its pthread_create wrapper. */
static uint32_t address_index(struct ht_stack_tree *tree, uint64_t ip)
{
	uint32_t index = ht_index_map_get(&tree->addresses, ip);
	if (ht_likely(index) || is_shims(tree, ip))
		return index;
	index = tree->address_count = ht_checked_index(tree->address_count + (size_t)1);
	ht_check_memory(ht_index_map_put(&tree->addresses, ip, index));
	/* A return address is just past the call, and may belong to the next line of source. */
	ht_check_memory(ht_array_push(&tree->unprinted.addresses, ip - 1));
	return index;
}

static uint32_t add_node(struct ht_stack_tree *tree, uint32_t parent, uint32_t address)
{
	uint32_t index = ht_checked_index(tree->nodes.count);
	ht_table_push(&tree->nodes, (struct ht_stack_node){ .address = address });
	ht_check_memory(ht_array_push(&tree->unprinted.nodes,
				      (struct ht_node_definition){ address, parent }));
	return index;
}

static uint32_t unlisted_child(struct ht_stack_tree *tree, uint32_t parent, uint32_t address,
			       bool may_add)
{
	uint64_t key = (uint64_t)parent << 32 | address;
	uint32_t child = ht_index_map_get(&tree->unlisted_children, key);
	if (!child && may_add) {
		child = add_node(tree, parent, address);
		ht_check_memory(ht_index_map_put(&tree->unlisted_children, key, child));
	}
	return child;
}

/* Nodes made together lie together, so these short lists miss the cache less than a hash map. */
HT_HOT_PATH uint32_t child_of(struct ht_stack_tree *tree, uint32_t parent, uint32_t address,
			      bool may_add)
{
	struct ht_stack_node *nodes = tree->nodes.items;
	uint32_t first = nodes[parent].first_child, listed = 0;
	for (uint32_t child = first, previous = 0; child;
	     previous = child, child = nodes[child].next_sibling, listed++) {
		if (nodes[child].address != address)
			continue;
		if (previous) {
			nodes[previous].next_sibling = nodes[child].next_sibling;
			nodes[child].next_sibling = first;
			nodes[parent].first_child = child;
		}
		return child;
	}
	if (listed == LISTED_CHILDREN)
		return unlisted_child(tree, parent, address, may_add);
	if (!may_add)
		return 0;

	uint32_t child = add_node(tree, parent, address);
	tree->nodes.items[child].next_sibling = first;
	tree->nodes.items[parent].first_child = child;
	return child;
}

/* Goes from *node to its child for this return address. Returns false if there is none. */
static bool descend(struct ht_stack_tree *tree, uint32_t *node, uint64_t ip, bool may_add)
{
	if (is_shims(tree, ip))
		return true;
	uint32_t address =
		may_add ? address_index(tree, ip) : ht_index_map_get(&tree->addresses, ip);
	uint32_t child = address ? child_of(tree, *node, address, may_add) : 0;
	*node = child ? child : *node;
	return child != 0;
}

uint32_t ht_stack_tree_pool_root(struct ht_stack_tree *tree)
{
	uint32_t node = 0;
	descend(tree, &node, ht_marker_frame(HT_CUT_POOLED), true);
	return node;
}

static uint32_t pool(struct ht_stack_tree *tree, const struct ht_stack_path *path)
{
	if (!tree->is_full)
		tree->unprinted.exceeded_limit = tree->limit;
	tree->is_full = true;
	bool may_add = tree->nodes.count < tree->limit + tree->limit / HT_POOL_SHARE;
	uint32_t root = ht_stack_tree_pool_root(tree), node = root;
	size_t level = path->depth > POOLED_FRAMES ? path->depth - POOLED_FRAMES + 1 : 1;
	for (; level <= path->depth; level++)
		if (path->ips[level] > HT_MARKER_COUNT &&
		    !descend(tree, &node, path->ips[level], may_add))
			return root;
	return node;
}

static __attribute__((noinline)) uint32_t resolve_in_full_tree(struct ht_stack_tree *tree,
							       struct ht_stack_path *path)
{
	uint32_t node = path->nodes[path->resolved];
	while (path->resolved < path->depth) {
		if (!descend(tree, &node, path->ips[path->resolved + 1], false))
			return pool(tree, path);
		path->nodes[++path->resolved] = node;
	}
	return node;
}

uint32_t ht_stack_tree_resolve(struct ht_stack_tree *tree, struct ht_stack_path *path)
{
	if (ht_unlikely(tree->nodes.count >= tree->limit))
		return resolve_in_full_tree(tree, path);
	/*
	 * The addresses are looked up first, and parked in nodes[]. Those lookups do not depend on
	 * one another, so their cache misses overlap; each step down the tree needs the one before.
	 */
	for (size_t level = path->resolved + 1; level <= path->depth; level++)
		path->nodes[level] = address_index(tree, path->ips[level]);
	uint32_t node = path->nodes[path->resolved];
	for (size_t level = path->resolved + 1; level <= path->depth; level++) {
		if (ht_likely(path->nodes[level]))
			node = child_of(tree, node, path->nodes[level], true);
		path->nodes[level] = node;
	}
	path->resolved = path->depth;
	return node;
}

bool ht_stack_tree_forget_range(struct ht_stack_tree *tree, uint64_t start, uint64_t end)
{
	struct ht_index_map *addresses = &tree->addresses;
	size_t count = addresses->count;
	for (size_t i = 0; i < addresses->capacity; i++) {
		/* A removal moves a later entry into this slot, which must be examined too. */
		while (addresses->slots[i].index &&
		       addresses->slots[i].key - 1 - start < end - start)
			ht_index_map_remove(addresses, addresses->slots[i].key);
	}
	return addresses->count != count;
}

static void find_parents(const struct ht_stack_tree *tree, uint32_t *parents)
{
	const struct ht_stack_node *nodes = tree->nodes.items;
	for (uint32_t parent = 0; parent < tree->nodes.count; parent++)
		for (uint32_t child = nodes[parent].first_child; child;
		     child = nodes[child].next_sibling)
			parents[child] = parent;
	for (size_t i = 0; i < tree->unlisted_children.capacity; i++) {
		struct ht_index_slot slot = tree->unlisted_children.slots[i];
		if (slot.index)
			parents[slot.index] = (uint32_t)(slot.key >> 32);
	}
}

void ht_stack_transfer_begin(struct ht_stack_transfer *transfer, struct ht_stack_tree *tree,
			     struct ht_output *output)
{
	*transfer = (struct ht_stack_transfer){
		.tree = tree,
		.earlier = *tree,
		.output = output,
		.parents = calloc(tree->nodes.count, sizeof(uint32_t)),
		.nodes = calloc(tree->nodes.count, sizeof(uint32_t)),
		.addresses = calloc(tree->address_count + (size_t)1, sizeof(uint32_t)),
	};
	ht_check_memory(transfer->parents && transfer->nodes && transfer->addresses);
	find_parents(tree, transfer->parents);
	*tree = (struct ht_stack_tree){ .limit = tree->limit,
					.shim_start = tree->shim_start,
					.shim_end = tree->shim_end,
					.unprinted = tree->unprinted };
	ht_table_push(&tree->nodes, (struct ht_stack_node){ 0 });
}

/* It recurses at most HT_MAX_FRAMES deep. */
uint32_t ht_stack_transfer_node(struct ht_stack_transfer *transfer, uint32_t earlier)
{
	if (!earlier || transfer->nodes[earlier])
		return transfer->nodes[earlier];
	struct ht_stack_tree *tree = transfer->tree;
	uint32_t parent = ht_stack_transfer_node(transfer, transfer->parents[earlier]);
	uint32_t earlier_address = transfer->earlier.nodes.items[earlier].address;
	uint32_t *address = &transfer->addresses[earlier_address];
	if (!*address) {
		*address = ++tree->address_count;
		ht_output_repeat_address(transfer->output, earlier_address);
	}
	transfer->nodes[earlier] = child_of(tree, parent, *address, true);
	ht_stack_definitions_print(&tree->unprinted, transfer->output);
	return transfer->nodes[earlier];
}

void ht_stack_transfer_end(struct ht_stack_transfer *transfer)
{
	struct ht_stack_tree *earlier = &transfer->earlier;
	for (size_t i = 0; i < earlier->addresses.capacity; i++) {
		struct ht_index_slot slot = earlier->addresses.slots[i];
		if (slot.index && transfer->addresses[slot.index])
			ht_check_memory(ht_index_map_put(&transfer->tree->addresses, slot.key,
							 transfer->addresses[slot.index]));
	}
	ht_table_free(&earlier->nodes);
	ht_index_map_deinit(&earlier->unlisted_children);
	ht_index_map_deinit(&earlier->addresses);
	free(transfer->parents);
	free(transfer->nodes);
	free(transfer->addresses);
}
