/*
 * Writes a span tree for the page. One tree serves every cost and every moment: it is built from
 * stacks whose only cost is their weight, cut to the heaviest nodes, and then given the real
 * figures.
 */
#include <sys/param.h>

#include "analyzer/report/html/page.h"

#define WEIGHT HT_COST_PEAK
#define WHOLE_SHARE 1e12
/* All moments together weigh as much as this many costs. */
#define MOMENTS_SHARE 2.0

enum {
	/* A bottom-up node gets children only if it weighs this many times total / budget. */
	BOTTOM_UP_MARGIN = 4
};

struct kept_node {
	struct ht_costs self;
	uint32_t parent;
	uint32_t span;
	uint32_t remainder; /* Its child for what was cut, or 0. */
};

struct cut_tree {
	struct ht_page *page;
	HT_ARRAY(struct kept_node) nodes;
	uint32_t *places; /* For each node of the whole tree, the node that has its costs. */
	uint32_t *nodes_of_stacks; /* In the whole tree. */
	/* Pairs of a recursion node's parent, in the whole tree, and a crate that it stands for. */
	struct ht_index_map repeats;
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

static struct ht_stacks weigh_stacks(const struct ht_page *page, int64_t *total)
{
	const struct ht_profile *profile = page->report->profile;
	size_t count = profile->stacks.count;
	HT_AUTO_FREE double *shares = ht_new(double, count);
	HT_AUTO_FREE bool *was_live =
		ht_new(bool, count); /* In a diff, its costs may still be 0. */
	add_moment_weights(&profile->timeline, shares, was_live);
	struct ht_stacks weighed = { .items = ht_new(struct ht_stack, count),
				     .count = count,
				     .capacity = count };
	*total = 0;
	for (size_t i = 0; i < count; i++) {
		const struct ht_stack *stack = &profile->stacks.items[i];
		weighed.items[i].trace = stack->trace;
		struct ht_costs costs = ht_stack_costs(&profile->stacks, stack);
		if (ht_costs_are_zero(&costs) && !was_live[i])
			continue;
		double share = MIN(MAX(shares[i], 0), MOMENTS_SHARE) + ht_page_weight(page, &costs);
		*total += weighed.items[i].costs.of[WEIGHT] = 1 + (int64_t)(share * WHOLE_SHARE);
	}
	return weighed;
}

static void note_repeat(void *context, const struct ht_tree *tree, uint32_t node, uint32_t span)
{
	struct cut_tree *cut = context;
	const struct ht_node *at = &tree->nodes.items[node];
	if (at->span == span)
		return;
	uint32_t crate = ht_palette_find(&cut->page->palette, ht_span_at(tree->folding, span));
	ht_map_put(&cut->repeats, ht_pair(at->span == HT_SPAN_RECURSION ? at->parent : node, crate),
		   1);
}

static int descending(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(*(const int64_t *)b, *(const int64_t *)a);
}

/* Raises `least` until at most `most` nodes weigh that much. */
static int64_t least_weight_kept(const struct ht_tree *tree, int64_t least, size_t most)
{
	HT_ARRAY(int64_t) weights = { 0 };
	ht_for_each (node, &tree->nodes)
		if (node->costs.of[WEIGHT] >= least)
			ht_push(&weights, node->costs.of[WEIGHT]);
	if (weights.count > most) {
		ht_sort(&weights, descending, NULL);
		least = weights.items[most] + 1;
	}
	free(weights.items);
	return least;
}

static uint32_t keep(struct cut_tree *cut, uint32_t parent, uint32_t span)
{
	ht_push(&cut->nodes, (struct kept_node){ .parent = parent, .span = span });
	return (uint32_t)cut->nodes.count - 1;
}

static void cut_tree(struct cut_tree *cut, const struct ht_tree *tree, int64_t least)
{
	cut->places = ht_new(uint32_t, tree->nodes.count);
	keep(cut, 0, HT_SPAN_ROOT);
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct ht_node *node = &tree->nodes.items[i];
		uint32_t place = cut->places[node->parent];
		if (node->costs.of[WEIGHT] >= least) {
			place = keep(cut, place, node->span);
		} else if (node->costs.of[WEIGHT] &&
			   cut->nodes.items[place].span != HT_SPAN_REMAINDER) {
			if (!cut->nodes.items[place].remainder) {
				uint32_t remainder = keep(cut, place, HT_SPAN_REMAINDER);
				cut->nodes.items[place].remainder = remainder;
			}
			place = cut->nodes.items[place].remainder;
		}
		cut->places[i] = place;
	}
	ht_for_each (stack, &tree->folding->profile->stacks) {
		uint32_t node = cut->nodes_of_stacks[stack - tree->folding->profile->stacks.items];
		ht_costs_add_stack(&cut->nodes.items[cut->places[node]].self,
				   &tree->folding->profile->stacks, stack);
	}
}

static void write_nodes(const struct cut_tree *cut, const struct ht_folding *folding)
{
	struct ht_json *json = &cut->page->json;
	ht_json_open(json, "parentDistances", '[');
	ht_for_each (node, &cut->nodes)
		ht_json_integer(json, NULL, node - cut->nodes.items - node->parent);
	ht_json_close(json, ']');
	ht_json_open(json, "frames", '[');
	ht_for_each (node, &cut->nodes)
		ht_json_integer(json, NULL, ht_page_frame(cut->page, folding, node->span));
	ht_json_close(json, ']');
	ht_json_open(json, "self", '{');
	for (int cost = 0; cost < HT_EVENT_COST_COUNT; cost++) {
		ht_json_open(json, ht_cost_infos[cost].key, '[');
		ht_for_each (node, &cut->nodes)
			ht_json_integer(json, NULL, node->self.of[cost]);
		ht_json_close(json, ']');
	}
	ht_json_close(json, '}');
}

static void write_moments(const struct cut_tree *cut)
{
	struct ht_json *json = &cut->page->json;
	HT_AUTO_FREE int64_t *changes = ht_new(int64_t, cut->nodes.count);
	ht_json_open(json, "changes", '[');
	ht_for_each (moment, &cut->page->report->profile->timeline.moments) {
		ht_for_each (change, &moment->changes)
			changes[cut->places[cut->nodes_of_stacks[change->stack]]] += change->bytes;
		ht_json_open(json, NULL, '[');
		for (size_t node = 0, previous = 0; node < cut->nodes.count; node++) {
			if (!changes[node])
				continue;
			ht_json_integer(json, NULL, (int64_t)(node - previous));
			ht_json_integer(json, NULL, changes[node]);
			changes[node] = 0;
			previous = node;
		}
		ht_json_close(json, ']');
	}
	ht_json_close(json, ']');
}

static void write_repeats(const struct cut_tree *cut, const struct ht_tree *tree, int64_t least)
{
	struct ht_json *json = &cut->page->json;
	ht_json_open(json, "repeats", '[');
	for (size_t i = 0; i < cut->repeats.capacity; i++) {
		const struct ht_index_slot *slot = &cut->repeats.slots[i];
		uint32_t parent = (uint32_t)(slot->key >> 32);
		if (!slot->index || tree->nodes.items[parent].costs.of[WEIGHT] < least)
			continue;
		ht_json_integer(json, NULL, cut->places[parent]);
		ht_json_integer(json, NULL, (uint32_t)slot->key);
	}
	ht_json_close(json, ']');
}

void ht_page_write_tree(struct ht_page *page, const char *key, struct ht_folding *folding,
			bool is_bottom_up)
{
	int64_t total;
	struct ht_stacks stacks = weigh_stacks(page, &total);
	struct cut_tree cut = { .page = page, .nodes_of_stacks = ht_new(uint32_t, stacks.count) };
	struct ht_pruning pruning = { .least.of[WEIGHT] = 1 };
	if (is_bottom_up && stacks.count > page->budget)
		pruning.least.of[WEIGHT] +=
			(int64_t)((double)total * BOTTOM_UP_MARGIN / (double)page->budget);
	struct ht_tree tree;
	ht_tree_init_observed(&tree, folding, &stacks, is_bottom_up ? &pruning : NULL,
			      &(struct ht_tree_observer){ cut.nodes_of_stacks, note_repeat, &cut });
	int64_t least = least_weight_kept(&tree, pruning.least.of[WEIGHT], page->budget);
	cut_tree(&cut, &tree, least);

	ht_json_open(&page->json, key, '{');
	write_nodes(&cut, folding);
	write_moments(&cut);
	write_repeats(&cut, &tree, least);
	ht_json_close(&page->json, '}');

	ht_tree_deinit(&tree);
	ht_index_map_deinit(&cut.repeats);
	free(cut.nodes.items);
	free(cut.places);
	free(cut.nodes_of_stacks);
	free(stacks.items);
}
