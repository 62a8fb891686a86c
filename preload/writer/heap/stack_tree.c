#include "preload/writer/heap/stack_tree.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/output/heap_records.h"

/* A node lists this many children, the last used first. Any more go in a hash map. */
enum {
	LISTED_CHILDREN = 4
};

void ht_stack_tree_init(struct ht_stack_tree *tree, struct ht_output *output,
			const struct ht_start *start)
{
	*tree = (struct ht_stack_tree){ .shim_start = start->shim_start,
					.shim_end = start->shim_end,
					.output = output };
	ht_table_push(&tree->nodes, (struct ht_stack_node){ 0 });
}

uint32_t ht_checked_index(size_t count)
{
	if (count >= HT_INDEX_LIMIT)
		ht_fail(ht_error_create("the program has more distinct stacks than a recording can "
					"hold (set HEAPTRACE_SAMPLE)"));
	return (uint32_t)count;
}

/* Returns 0 for a frame of the shim's, such as that of its pthread_create wrapper. */
static uint32_t address_index(struct ht_stack_tree *tree, uint64_t ip)
{
	uint32_t index = ht_index_map_get(&tree->addresses, ip);
	if (ht_likely(index) || (ip >= tree->shim_start && ip < tree->shim_end))
		return index;
	index = tree->address_count = ht_checked_index(tree->address_count + (size_t)1);
	ht_check_memory(ht_index_map_put(&tree->addresses, ip, index));
	/* A return address is just past the call, and may belong to the next line of source. */
	ht_output_define_address(tree->output, ip - 1);
	return index;
}

static uint32_t add_node(struct ht_stack_tree *tree, uint32_t parent, uint32_t address)
{
	uint32_t index = ht_checked_index(tree->nodes.count);
	ht_table_push(&tree->nodes, (struct ht_stack_node){ .address = address });
	ht_print_stack_node(tree->output, address, parent);
	return index;
}

static uint32_t unlisted_child(struct ht_stack_tree *tree, uint32_t parent, uint32_t address)
{
	uint64_t key = (uint64_t)parent << 32 | address;
	uint32_t child = ht_index_map_get(&tree->unlisted_children, key);
	if (!child) {
		child = add_node(tree, parent, address);
		ht_check_memory(ht_index_map_put(&tree->unlisted_children, key, child));
	}
	return child;
}

/* Nodes made together lie together, so these short lists miss the cache less than a hash map. */
static uint32_t child_of(struct ht_stack_tree *tree, uint32_t parent, uint32_t address)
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
		return unlisted_child(tree, parent, address);

	uint32_t child = add_node(tree, parent, address);
	tree->nodes.items[child].next_sibling = first;
	tree->nodes.items[parent].first_child = child;
	return child;
}

uint32_t ht_stack_tree_resolve(struct ht_stack_tree *tree, struct ht_stack_path *path)
{
	/*
	 * The addresses are looked up first, and parked in nodes[]. Those lookups do not depend on
	 * one another, so their cache misses overlap; each step down the tree needs the one before.
	 */
	for (size_t level = path->resolved + 1; level <= path->depth; level++)
		path->nodes[level] = address_index(tree, path->ips[level]);
	uint32_t node = path->nodes[path->resolved];
	for (size_t level = path->resolved + 1; level <= path->depth; level++) {
		if (ht_likely(path->nodes[level]))
			node = child_of(tree, node, path->nodes[level]);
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
