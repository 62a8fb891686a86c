/*
 * Writes the page's stacks, and its prepared trees. Both have the form of a tree that serves every
 * cost and every moment: it is built from stacks whose only cost is their weight, cut to the
 * heaviest nodes, and then given the real figures.
 */
#include <sys/param.h>

#include "analyzer/report/html/page.h"

#define WEIGHT HT_COST_PEAK
#define WHOLE_SHARE 1e12
/* All moments together weigh as much as this many costs. */
#define MOMENTS_SHARE 2.0

enum {
	/* A bottom-up node gets children only if it weighs this many times total / budget. */
	BOTTOM_UP_MARGIN = 4,
	TOP_DOWN_DEEPENING = 64,
	DIGIT_BITS = 16,
	/*
	 * The stacks stay whole up to this many nodes for each unit of the budget, and this many
	 * frames in all stacks together, which the script must be able to fold at a click.
	 */
	WHOLE_NODES_PER_BUDGET = 50,
	FRAMES_PER_BUDGET = 1000,
	POOLED_NODES_PER_BUDGET = 5
};

struct kept_node {
	uint32_t parent;
	uint32_t span;
	uint32_t remainder; /* Its child for what was cut, or 0. */
	uint32_t end;	    /* If stacks end here, an index into the ends plus 1. */
};

struct weighed_tree {
	struct ht_page *page;
	struct ht_tree whole;
	int64_t *weights;	   /* For each of its nodes. */
	uint32_t *nodes_of_stacks; /* In the whole tree. */
	HT_ARRAY(struct kept_node) nodes;
	uint32_t *places; /* For each node of the whole tree, the kept node that has its costs. */
	HT_ARRAY(struct ht_costs) ends;
};

/* Each moment counts, so that what is live for only part of the run is still told apart. */
static void add_moment_weights(const struct ht_timeline *timeline, double *weights, bool *was_live)
{
	double per_byte = 0; /* Of a byte that stays live from this moment on. */
	for (size_t i = timeline->moments.count; i-- > 0;) {
		const struct ht_moment *moment = &timeline->moments.items[i];
		if (moment->heap_bytes > 0)
			per_byte += MOMENTS_SHARE / (double)timeline->moments.count /
				    (double)moment->heap_bytes;
		ht_for_each (change, &moment->changes) {
			weights[change->stack] += (double)change->bytes * per_byte;
			was_live[change->stack] |= change->bytes != 0;
		}
	}
}

static int64_t *weigh_stacks(const struct ht_page *page)
{
	const struct ht_profile *profile = page->report->profile;
	size_t count = profile->stacks.count;
	HT_AUTO_FREE double *shares = ht_new(double, count);
	HT_AUTO_FREE bool *was_live =
		ht_new(bool, count); /* In a diff, its costs may still be 0. */
	add_moment_weights(&profile->timeline, shares, was_live);
	int64_t *weights = ht_new(int64_t, count);
	for (size_t i = 0; i < count; i++) {
		struct ht_costs costs = ht_stack_costs(&profile->stacks, &profile->stacks.items[i]);
		if (ht_costs_are_zero(&costs) && !was_live[i])
			continue;
		double share = MIN(MAX(shares[i], 0), MOMENTS_SHARE) + ht_page_weight(page, &costs);
		weights[i] = 1 + (int64_t)(share * WHOLE_SHARE);
	}
	return weights;
}

static struct weighed_tree start_weighed_tree(struct ht_page *page)
{
	if (!page->stack_weights)
		page->stack_weights = weigh_stacks(page);
	return (struct weighed_tree){ .page = page,
				      .nodes_of_stacks = ht_new(
					      uint32_t, page->report->profile->stacks.count) };
}

static int64_t add_up(int64_t a, int64_t b)
{
	return a + b;
}

static int64_t heavier(int64_t a, int64_t b)
{
	return MAX(a, b);
}

/* A node has the weights of the stacks that end in it, combined with those of its children. */
HT_ALWAYS_INLINE void weigh_nodes(struct weighed_tree *tree, int64_t (*combine)(int64_t, int64_t))
{
	free(tree->weights);
	int64_t *weights = tree->weights = ht_new(int64_t, tree->whole.nodes.count);
	for (size_t i = 0; i < tree->page->report->profile->stacks.count; i++)
		weights[tree->nodes_of_stacks[i]] += tree->page->stack_weights[i];
	for (size_t i = tree->whole.nodes.count; i-- > 1;) {
		int64_t *above = &weights[tree->whole.nodes.items[i].parent];
		*above = combine(*above, weights[i]);
	}
}

static void weighed_tree_deinit(struct weighed_tree *tree)
{
	ht_tree_deinit(&tree->whole);
	free(tree->weights);
	free(tree->nodes_of_stacks);
	free(tree->nodes.items);
	free(tree->places);
	free(tree->ends.items);
}

/* Raises `least` until at most `most` nodes weigh that much. */
static int64_t least_weight_kept(const struct weighed_tree *tree, int64_t least, size_t most)
{
	/* This finds the weight that comes after the `most` heaviest, one digit at a time. */
	uint64_t found = 0;
	size_t room = most;
	for (int shift = 64 - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
		HT_AUTO_FREE uint32_t *counts = ht_new(uint32_t, 1 << DIGIT_BITS);
		for (size_t i = 0; i < tree->whole.nodes.count; i++) {
			uint64_t digits = (uint64_t)tree->weights[i] >> shift;
			if (digits >> DIGIT_BITS == found)
				counts[digits % (1 << DIGIT_BITS)]++;
		}
		uint32_t digit = (1 << DIGIT_BITS) - 1;
		for (; digit && counts[digit] <= room; digit--)
			room -= counts[digit];
		found = found << DIGIT_BITS | digit;
	}
	return MAX(least, (int64_t)found + 1);
}

static uint32_t keep(struct weighed_tree *tree, uint32_t parent, uint32_t span)
{
	ht_push(&tree->nodes, (struct kept_node){ .parent = parent, .span = span });
	return (uint32_t)tree->nodes.count - 1;
}

static void cut_tree(struct weighed_tree *tree, int64_t least)
{
	tree->places = ht_new(uint32_t, tree->whole.nodes.count);
	keep(tree, 0, HT_SPAN_ROOT);
	for (size_t i = 1; i < tree->whole.nodes.count; i++) {
		const struct ht_node *node = &tree->whole.nodes.items[i];
		uint32_t place = tree->places[node->parent];
		if (tree->weights[i] >= least) {
			place = keep(tree, place, node->span);
		} else if (tree->weights[i] && tree->nodes.items[place].span != HT_SPAN_REMAINDER) {
			if (!tree->nodes.items[place].remainder) {
				uint32_t remainder = keep(tree, place, HT_SPAN_REMAINDER);
				tree->nodes.items[place].remainder = remainder;
			}
			place = tree->nodes.items[place].remainder;
		}
		tree->places[i] = place;
	}
}

/* The kept node at which the stack ends, or NULL if the stack has no weight. */
static struct kept_node *last_node(const struct weighed_tree *tree, size_t stack)
{
	return tree->page->stack_weights[stack]
		       ? &tree->nodes.items[tree->places[tree->nodes_of_stacks[stack]]]
		       : NULL;
}

/* The ends are numbered in the order of their nodes. */
static void charge_ends(struct weighed_tree *tree)
{
	const struct ht_stacks *stacks = &tree->page->report->profile->stacks;
	for (size_t i = 0; i < stacks->count; i++)
		if (last_node(tree, i))
			last_node(tree, i)->end = 1;
	size_t count = 0;
	ht_for_each (node, &tree->nodes)
		node->end = node->end ? (uint32_t)++count : 0;
	ht_extend(&tree->ends, count);
	for (size_t i = 0; i < stacks->count; i++)
		if (last_node(tree, i))
			ht_costs_add_stack(&tree->ends.items[last_node(tree, i)->end - 1], stacks,
					   &stacks->items[i]);
}

static void write_nodes(const struct weighed_tree *tree)
{
	struct ht_json *json = &tree->page->json;
	ht_json_open(json, "parentDistances", '[');
	ht_for_each (node, &tree->nodes)
		ht_json_integer(json, NULL, node - tree->nodes.items - node->parent);
	ht_json_close(json, ']');
	ht_json_open(json, "frames", '[');
	const struct ht_folding *folding = tree->whole.folding;
	HT_AUTO_FREE uint32_t *frames = ht_new(uint32_t, folding->spans.count); /* Plus 1. */
	ht_for_each (node, &tree->nodes) {
		if (!frames[node->span])
			frames[node->span] = 1 + ht_page_frame(tree->page, folding, node->span);
		ht_json_integer(json, NULL, frames[node->span] - 1);
	}
	ht_json_close(json, ']');
	ht_json_open(json, "endDistances", '[');
	for (size_t node = 0, previous = 0; node < tree->nodes.count; node++) {
		if (!tree->nodes.items[node].end)
			continue;
		ht_json_integer(json, NULL, (int64_t)(node - previous));
		previous = node;
	}
	ht_json_close(json, ']');
}

static void write_costs(const struct weighed_tree *tree)
{
	struct ht_json *json = &tree->page->json;
	int count = ht_page_has_scan(tree->page) ? HT_COST_COUNT : HT_EVENT_COST_COUNT;
	ht_json_open(json, "costs", '{');
	for (int cost = 0; cost < count; cost++) {
		ht_json_open(json, ht_cost_infos[cost].key, '[');
		ht_for_each (end, &tree->ends)
			ht_json_integer(json, NULL, end->of[cost]);
		ht_json_close(json, ']');
	}
	ht_json_close(json, '}');
}

static void write_moments(const struct weighed_tree *tree)
{
	struct ht_json *json = &tree->page->json;
	HT_AUTO_FREE int64_t *changes = ht_new(int64_t, tree->ends.count);
	size_t words = howmany(tree->ends.count, 64);
	HT_AUTO_FREE uint64_t *changed = ht_new(uint64_t, words); /* A bit for each end. */
	ht_json_open(json, "changes", '[');
	ht_for_each (moment, &tree->page->report->profile->timeline.moments) {
		ht_for_each (change, &moment->changes) {
			if (!change->bytes)
				continue;
			uint32_t end = last_node(tree, change->stack)->end - 1;
			changes[end] += change->bytes;
			changed[end / 64] |= UINT64_C(1) << end % 64;
		}
		ht_json_open(json, NULL, '[');
		for (size_t word = 0, previous = 0; word < words; word++) {
			for (; changed[word]; changed[word] &= changed[word] - 1) {
				size_t end = word * 64 + (size_t)__builtin_ctzll(changed[word]);
				if (!changes[end])
					continue;
				ht_json_integer(json, NULL, (int64_t)(end - previous));
				ht_json_integer(json, NULL, changes[end]);
				changes[end] = 0;
				previous = end;
			}
		}
		ht_json_close(json, ']');
	}
	ht_json_close(json, ']');
}

static void write_cut_tree(struct weighed_tree *tree, const char *key, int64_t least)
{
	cut_tree(tree, least);
	charge_ends(tree);
	ht_json_open(&tree->page->json, key, '{');
	write_nodes(tree);
	write_costs(tree);
	write_moments(tree);
	ht_json_close(&tree->page->json, '}');
}

/* Returns the profile's stacks with weights for costs, and sets *total. */
static struct ht_stacks stacks_by_weight(const struct ht_page *page, int64_t *total)
{
	const struct ht_stacks *real = &page->report->profile->stacks;
	struct ht_stacks stacks = { .items = ht_new(struct ht_stack, real->count),
				    .count = real->count,
				    .capacity = real->count };
	*total = 0;
	for (size_t i = 0; i < real->count; i++) {
		stacks.items[i].trace = real->items[i].trace;
		*total += stacks.items[i].costs.of[WEIGHT] = page->stack_weights[i];
	}
	return stacks;
}

/*
 * Builds deeper and deeper, until the tree has all the nodes that the budget has room for. Returns
 * the least weight that is kept.
 */
static int64_t build_top_down(struct weighed_tree *tree, struct ht_folding *folding,
			      const struct ht_stacks *stacks, int64_t total)
{
	size_t budget = tree->page->budget;
	for (int64_t least = stacks->count > budget ? total / (int64_t)(budget + 1) : 0;;
	     least /= TOP_DOWN_DEEPENING) {
		struct ht_pruning pruning = { .least.of[WEIGHT] = MAX(least, 1) };
		ht_tree_init_shape(&tree->whole, folding, stacks, &pruning, tree->nodes_of_stacks);
		weigh_nodes(tree, add_up);
		int64_t kept = least_weight_kept(tree, 1, budget);
		if (kept > least || least <= 1)
			return kept;
		ht_tree_deinit(&tree->whole);
	}
}

static int64_t build_bottom_up(struct weighed_tree *tree, struct ht_folding *folding,
			       const struct ht_stacks *stacks, int64_t total)
{
	size_t budget = tree->page->budget;
	struct ht_pruning pruning = { .least.of[WEIGHT] = 1 };
	if (stacks->count > budget)
		pruning.least.of[WEIGHT] +=
			(int64_t)((double)total * BOTTOM_UP_MARGIN / (double)budget);
	ht_tree_init_bottom_up_placed(&tree->whole, folding, stacks, &pruning,
				      tree->nodes_of_stacks);
	weigh_nodes(tree, add_up);
	return least_weight_kept(tree, pruning.least.of[WEIGHT], budget);
}

void ht_page_write_tree(struct ht_page *page, const char *key, struct ht_folding *folding,
			bool is_bottom_up)
{
	struct weighed_tree tree = start_weighed_tree(page);
	int64_t total;
	struct ht_stacks stacks = stacks_by_weight(page, &total);
	int64_t least = is_bottom_up ? build_bottom_up(&tree, folding, &stacks, total)
				     : build_top_down(&tree, folding, &stacks, total);
	ht_stacks_deinit(&stacks);
	write_cut_tree(&tree, key, least);
	weighed_tree_deinit(&tree);
}

/* Whether the script could fold the stacks if they were cut to the nodes that weigh `least`. */
static bool is_foldable(const struct weighed_tree *tree, int64_t least)
{
	const struct ht_node *nodes = tree->whole.nodes.items;
	size_t count = tree->whole.nodes.count, kept = 0, frames = 0;
	HT_AUTO_FREE uint32_t *depths = ht_new(uint32_t, count);
	HT_AUTO_FREE bool *is_end = ht_new(bool, count);
	for (size_t i = 0; i < tree->page->report->profile->stacks.count; i++)
		is_end[tree->nodes_of_stacks[i]] |= tree->page->stack_weights[i] != 0;
	for (size_t i = 1; i < count; i++) {
		int64_t weight = tree->weights[i];
		depths[i] = weight < least ? 0 : depths[nodes[i].parent] + 1;
		is_end[nodes[i].parent] |= weight && weight < least;
		kept += weight >= least;
	}
	for (size_t i = 1; i < count; i++)
		frames += is_end[i] ? depths[i] : 0;
	return kept <= tree->page->budget * WHOLE_NODES_PER_BUDGET &&
	       frames <= tree->page->budget * FRAMES_PER_BUDGET;
}

bool ht_page_write_stacks(struct ht_page *page)
{
	struct ht_folding *asked = page->report->folding;
	const struct ht_folding_rules *asked_rules = asked->rules;
	struct ht_folding_rules rules = { .naming = asked_rules->naming,
					  .show_startup = asked_rules->show_startup,
					  .expand_recursion = true };
	/* Only trees look at the rule for recursion, so the options' folding may do. */
	struct ht_folding without_crates = { 0 }, *unfolded = asked;
	if (asked_rules->crates.collapsed.count || asked_rules->crates.expanded.count)
		ht_folding_init(unfolded = &without_crates, asked->profile, asked->strings, &rules);
	unfolded->rules = &rules;
	struct weighed_tree tree = start_weighed_tree(page);
	ht_tree_init_shape(&tree.whole, unfolded, &asked->profile->stacks, NULL,
			   tree.nodes_of_stacks);
	/*
	 * Only a whole stack tells its site. So a node gets the weight of the heaviest stack
	 * through it, in place of their sum, and a cut then keeps the heaviest stacks to their
	 * ends.
	 */
	weigh_nodes(&tree, heavier);
	bool is_whole = is_foldable(&tree, 1);
	int64_t least = 1;
	if (!is_whole) {
		size_t most = page->budget * POOLED_NODES_PER_BUDGET;
		do {
			least = least_weight_kept(&tree, least, most);
			most /= 2;
		} while (!is_foldable(&tree, least));
	}
	write_cut_tree(&tree, "stacks", least);
	weighed_tree_deinit(&tree);
	ht_folding_deinit(&without_crates);
	asked->rules = asked_rules;
	return is_whole;
}
