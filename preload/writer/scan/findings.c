#include "preload/writer/scan/findings.h"

#include <sys/param.h>

enum {
	MAX_DEPTH = 16,
	MAX_BRANCHES = 1 << 19,
	MAX_PRINTED_HOLDERS = 1000,
	MAX_PRINTED_BRANCHES = 20000,
	MAX_NAME_BYTES = 1024,
	SIZE_CLASSES = 64 * 8
};

/* Added to the branch of a block that found no room for a branch of its own. */
#define IS_BELOW_BRANCH 0x80000000u

static void add_sum(struct ht_block_sum *sum, struct ht_block_sum more)
{
	sum->bytes += more.bytes;
	sum->blocks += more.blocks;
}

static bool sum_unreachable(struct ht_scan_findings *findings, const struct ht_scan_nodes *nodes,
			    const uint32_t *marks)
{
	struct ht_index_map by_trace = { 0 };
	bool has_memory = true;
	for (uint32_t node = 0; has_memory && node < nodes->count; node++) {
		if (!ht_is_unreachable(marks[node]) || !ht_node_class(nodes, node)->is_counted)
			continue;
		const struct ht_node_class *class = ht_node_class(nodes, node);
		uint32_t number = ht_index_map_get(&by_trace, class->trace);
		if (!number) {
			number = (uint32_t)findings->unreachable.count + 1;
			has_memory = ht_index_map_put(&by_trace, class->trace, number) &&
				     ht_array_push(&findings->unreachable,
						   (struct ht_unreachable_record){
							   .trace = class->trace });
			if (!has_memory)
				break;
		}
		struct ht_unreachable_record *sums = &findings->unreachable.items[number - 1];
		ht_add_node(marks[node] == HT_MARK_DIRECT ? &sums->direct : &sums->indirect, class);
		ht_add_node(&findings->all_unreachable, class);
	}
	ht_index_map_deinit(&by_trace);
	return has_memory;
}

struct tree_builder {
	struct ht_scan_findings *findings;
	struct ht_index_map children; /* By parent and trace. */
	bool has_failed;
};

static uint32_t add_branch(struct tree_builder *builder, uint32_t parent, uint32_t trace)
{
	struct ht_scan_findings *findings = builder->findings;
	struct ht_holder_branch branch = { .trace = trace, .parent = parent };
	branch.depth = parent ? findings->branches.items[parent].depth + 1 : 0;
	if (ht_array_push(&findings->branches, branch))
		return (uint32_t)findings->branches.count - 1;
	builder->has_failed = true;
	return parent;
}

static uint32_t branch_below(struct tree_builder *builder, uint32_t parent, uint32_t trace)
{
	const struct ht_holder_branch *branches = builder->findings->branches.items;
	uint64_t key = (uint64_t)parent << 32 | trace;
	uint32_t branch = ht_index_map_get(&builder->children, key);
	if (branch)
		return branch;
	for (branch = parent; branches[branch].depth; branch = branches[branch].parent)
		if (branches[branch].trace == trace)
			return branch;
	if (branches[parent].depth == MAX_DEPTH ||
	    (parent && builder->findings->branches.count >= MAX_BRANCHES))
		return parent | IS_BELOW_BRANCH;
	branch = add_branch(builder, parent, trace);
	builder->has_failed |= branch && !ht_index_map_put(&builder->children, key, branch);
	return branch;
}

/* A thread has a root for its variables and one for its keys, which are shown as one. */
static uint32_t holder_of(struct tree_builder *builder, const struct ht_scan_roots *roots,
			  uint32_t mark)
{
	uint32_t root = mark & ~HT_MARK_SHARED;
	const struct ht_scan_root *own = &roots->items[root], *before = own - 1;
	bool is_keys = own->kind == HT_ROOT_TLS && own->is_secondary &&
		       before->kind == HT_ROOT_TLS && !before->is_secondary;
	return branch_below(builder, 0, mark - is_keys);
}

static bool build_tree(struct ht_scan_findings *findings, const struct ht_scan_nodes *nodes,
		       struct ht_marking *marking, const struct ht_scan_roots *roots)
{
	struct tree_builder builder = { .findings = findings };
	uint32_t *branch_of = marking->parents; /* Once a node has had its turn. */
	add_branch(&builder, 0, 0);
	for (size_t i = 0; i < marking->reached && !builder.has_failed; i++) {
		uint32_t later =
			marking->order[MIN(i + 2 * HT_PREFETCH_DISTANCE, marking->reached - 1)];
		__builtin_prefetch(&marking->marks[later]);
		__builtin_prefetch(&marking->parents[later]);
		__builtin_prefetch(&nodes->class_of[later]);
		uint32_t node = marking->order[i], mark = marking->marks[node];
		uint32_t parent = marking->parents[node];
		const struct ht_node_class *class = ht_node_class(nodes, node);
		/* A shared block below retained ones begins a chain of the shared holder's. */
		bool has_parent = parent != HT_NO_NODE && marking->marks[parent] == mark;
		uint32_t branch = has_parent ? branch_of[parent] : holder_of(&builder, roots, mark);
		if (class->is_counted)
			branch = branch_below(&builder, branch & ~IS_BELOW_BRANCH, class->trace);
		branch_of[node] = branch;
		struct ht_holder_branch *sums =
			&findings->branches.items[branch & ~IS_BELOW_BRANCH];
		ht_add_node(&sums->held, class);
		if (!(branch & IS_BELOW_BRANCH))
			ht_add_node(&sums->own, class);
	}
	ht_index_map_deinit(&builder.children);
	struct ht_holder_branch *branches = findings->branches.items;
	for (size_t i = findings->branches.count; !builder.has_failed && --i;)
		add_sum(&branches[branches[i].parent].held, branches[i].held);
	return !builder.has_failed;
}

/* Eight classes from one power of two to the next. */
static unsigned size_class(uint64_t bytes)
{
	unsigned shift = 60 - (unsigned)__builtin_clzll(bytes | 8);
	return shift * 8 + (unsigned)(bytes >> shift);
}

/* The smallest class for which at most `limit` holders, or other branches, are at least as large.
 */
static unsigned smallest_printed(const struct ht_scan_findings *findings, bool of_holders,
				 size_t limit)
{
	size_t counts[SIZE_CLASSES] = { 0 }, total = 0;
	for (size_t i = 1; i < findings->branches.count; i++)
		counts[size_class(findings->branches.items[i].held.bytes)] +=
			!findings->branches.items[i].depth == of_holders;
	unsigned class = SIZE_CLASSES;
	while (class && (total += counts[class - 1]) <= limit)
		class --;
	return class;
}

static void choose_printed(struct ht_scan_findings *findings)
{
	unsigned for_holders = smallest_printed(findings, true, MAX_PRINTED_HOLDERS);
	unsigned for_others = smallest_printed(findings, false, MAX_PRINTED_BRANCHES);
	struct ht_holder_branch *branches = findings->branches.items;
	for (uint32_t i = (uint32_t)findings->branches.count; --i;) {
		struct ht_holder_branch *branch = &branches[i];
		if (branch->held.blocks &&
		    size_class(branch->held.bytes) >= (branch->depth ? for_others : for_holders)) {
			branch->next_sibling = branches[branch->parent].first_child;
			branches[branch->parent].first_child = i;
		} else if (!branch->depth) {
			add_sum(&findings->small_holders[branch->trace >= HT_MARK_SHARED],
				branch->held);
		}
	}
}

bool ht_scan_findings_sum(struct ht_scan_findings *findings, const struct ht_scan_nodes *nodes,
			  struct ht_marking *marking, const struct ht_scan_roots *roots)
{
	if (!sum_unreachable(findings, nodes, marking->marks) ||
	    !build_tree(findings, nodes, marking, roots))
		return false;
	choose_printed(findings);
	return true;
}

static void print_below(const struct ht_holder_branch *branches, uint32_t parent,
			struct ht_output *output)
{
	for (uint32_t i = branches[parent].first_child; i; i = branches[i].next_sibling) {
		const struct ht_holder_branch *branch = &branches[i];
		ht_print_record(
			output, HT_RECORD_HELD,
			.held = { branch->depth, branch->trace, branch->held, branch->own });
		print_below(branches, i, output);
	}
}

void ht_scan_findings_print(const struct ht_scan_findings *findings,
			    const struct ht_scan_roots *roots, struct ht_output *output)
{
	for (size_t i = 0; i < findings->unreachable.count; i++)
		ht_print_record(output, HT_RECORD_UNREACHABLE,
				.unreachable = findings->unreachable.items[i]);
	const struct ht_holder_branch *branches = findings->branches.items;
	for (uint32_t i = branches ? branches->first_child : 0; i; i = branches[i].next_sibling) {
		uint32_t mark = branches[i].trace;
		const struct ht_scan_root *root = &roots->items[mark & ~HT_MARK_SHARED];
		ht_print_record(output, HT_RECORD_HOLDER,
				.holder = { root->kind,
					    mark >= HT_MARK_SHARED,
					    root->thread,
					    root->trace,
					    branches[i].held,
					    { root->name, strnlen(root->name, MAX_NAME_BYTES) } });
		print_below(branches, i, output);
	}
	for (size_t is_shared = 0; is_shared < HT_COUNT(findings->small_holders); is_shared++)
		if (findings->small_holders[is_shared].blocks)
			ht_print_record(output, HT_RECORD_HOLDER,
					.holder = { HT_ROOT_OTHER, is_shared,
						    .held = findings->small_holders[is_shared],
						    .name = ht_slice_of("smaller roots") });
}

void ht_scan_findings_deinit(struct ht_scan_findings *findings)
{
	free(findings->unreachable.items);
	free(findings->branches.items);
}
