/* The page's flat lists: calls between functions, threads, and holders. */
#include <sys/param.h>

#include "analyzer/report/html/page.h"
#include "analyzer/report/views/holders.h"
#include "analyzer/views/call_graph.h"

enum {
	BUDGET_PER_CALL = 2,
	BUDGET_PER_THREAD = 60,
	BUDGET_PER_HOLDER = 10
};

double ht_page_weight(const struct ht_page *page, const struct ht_costs *costs)
{
	double weight = 0;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		weight += (double)llabs(costs->of[cost]) / (double)MAX(page->scale.of[cost], 1);
	return weight;
}

static int heaviest_call_first(const void *a, const void *b, void *page)
{
	return ht_compare(ht_page_weight(page, &((const struct ht_call *)b)->costs),
			  ht_page_weight(page, &((const struct ht_call *)a)->costs));
}

void ht_page_write_costs(struct ht_page *page, const char *key, const struct ht_costs *costs)
{
	ht_json_open(&page->json, key, '{');
	ht_json_costs(&page->json, costs, ht_page_has_scan(page));
	ht_json_close(&page->json, '}');
}

/* For each function's span, the costs of its sites. */
static struct ht_costs *find_own_costs(struct ht_folding *folding)
{
	struct ht_sites sites;
	ht_sites_init(&sites, folding);
	struct ht_costs *own = ht_new(struct ht_costs, folding->spans.count);
	ht_for_each (site, &sites.all)
		ht_costs_add(&own[ht_span_at(folding, site->span)->function], &site->costs, 1);
	ht_sites_deinit(&sites);
	return own;
}

void ht_page_write_calls(struct ht_page *page, struct ht_folding *folding)
{
	struct ht_json *json = &page->json;
	struct ht_calls calls = ht_calls_find(folding);
	HT_AUTO_FREE struct ht_costs *own = find_own_costs(folding);
	ht_sort(&calls, heaviest_call_first, page);
	while (calls.count && ht_costs_are_zero(&ht_last(&calls)->costs))
		calls.count--;
	size_t kept = MIN(calls.count, page->budget / BUDGET_PER_CALL);
	ht_json_bool(json, "hasAllCalls", kept == calls.count);
	calls.count = kept;
	ht_json_open(json, "calls", '[');
	ht_for_each (call, &calls) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "callee", ht_page_frame(page, folding, call->callee));
		if (call->caller == HT_ANY_CALLER)
			ht_page_write_costs(page, "own", &own[call->callee]);
		else
			ht_json_integer(json, "caller", ht_page_frame(page, folding, call->caller));
		if (call->through)
			ht_json_integer(json, "through",
					ht_page_frame(page, folding, call->through));
		if (call->is_of_line)
			ht_json_bool(json, "isOfLine", true);
		ht_page_write_costs(page, "costs", &call->costs);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(calls.items);
}

struct thread_order {
	const struct ht_page *page;
	double all_stacks_used;
};

static double weigh_thread(const struct thread_order *order, const struct ht_thread *thread)
{
	return ht_page_weight(order->page, &thread->costs) +
	       (double)thread->stack_used / order->all_stacks_used;
}

static int heaviest_thread_first(const void *a, const void *b, void *order)
{
	return ht_compare(weigh_thread(order, b), weigh_thread(order, a));
}

struct ht_thread *ht_page_pool_threads(struct ht_page *page, size_t *kept)
{
	const struct ht_profile *profile = page->report->profile;
	size_t count = profile->has_threads ? profile->threads.count : 0;
	struct ht_thread *threads = ht_new(struct ht_thread, count);
	struct thread_order order = { page, 1 };
	for (size_t i = 0; i < count; i++) {
		threads[i] = profile->threads.items[i];
		order.all_stacks_used += (double)threads[i].stack_used;
	}
	qsort_r(threads, count, sizeof(*threads), heaviest_thread_first, &order);
	*kept = MIN(count, page->budget / BUDGET_PER_THREAD);
	struct ht_costs rest = { 0 };
	for (size_t i = *kept; i < count; i++)
		ht_costs_add(&rest, &threads[i].costs, 1);
	ht_json_integer(&page->json, "otherThreads", (int64_t)(count - *kept));
	ht_page_write_costs(page, "otherThreadCosts", &rest);
	return threads;
}

static int heaviest_holder_first(const void *a, const void *b, void *context)
{
	const struct ht_chain_node *nodes = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = ht_compare(nodes[right].weight, nodes[left].weight);
	return order ? order : ht_compare(left, right);
}

/* For each node, whether it is among the heaviest. A parent is if its child is. */
static bool *choose_holders(const struct ht_holder_forest *forest, size_t most)
{
	HT_ARRAY(uint32_t) order = { 0 };
	for (uint32_t i = 1; i < forest->nodes.count; i++)
		ht_push(&order, i);
	ht_sort(&order, heaviest_holder_first, forest->nodes.items);
	bool *is_kept = ht_new(bool, forest->nodes.count);
	for (size_t i = 0; i < MIN(order.count, most); i++)
		is_kept[order.items[i]] = true;
	free(order.items);
	return is_kept;
}

/* Writes members of the open object. It recurses at most 255 levels, as deep as a scan's trees. */
static void write_held(struct ht_page *page, const struct ht_chain_node *nodes, uint32_t node,
		       const bool *is_kept)
{
	struct ht_json *json = &page->json;
	ht_json_integer(json, "bytes", nodes[node].held.bytes);
	ht_json_integer(json, "blocks", nodes[node].held.blocks);
	ht_json_integer(json, "ownBytes", nodes[node].own.bytes);
	ht_json_integer(json, "ownBlocks", nodes[node].own.blocks);
	ht_json_open(json, "children", '[');
	for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling) {
		if (!is_kept[child])
			continue;
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "frame",
				ht_page_frame(page, page->report->folding, nodes[child].span));
		write_held(page, nodes, child, is_kept);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_roots(struct ht_page *page, const char *key,
			const struct ht_holder_forest *forest, const struct ht_roots *roots,
			const bool *is_kept)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, key, '{');
	ht_json_integer(json, "bytes", roots->total.bytes);
	ht_json_integer(json, "blocks", roots->total.blocks);
	ht_json_integer(json, "ownBytes", 0);
	ht_json_integer(json, "ownBlocks", 0);
	ht_json_open(json, "children", '[');
	ht_for_each (root, roots) {
		if (!is_kept[root->node])
			continue;
		struct ht_text name = { 0 };
		ht_append_root(page->report, forest, root, &name);
		ht_json_open(json, NULL, '{');
		ht_page_write_text(page, "root", ht_text_string(&name));
		write_held(page, forest->nodes.items, root->node, is_kept);
		ht_json_close(json, '}');
		ht_text_deinit(&name);
	}
	ht_json_close(json, ']');
	ht_json_close(json, '}');
}

void ht_page_write_holders(struct ht_page *page)
{
	struct ht_holder_forest forest;
	ht_holder_forest_init(&forest, page->report->folding);
	HT_AUTO_FREE bool *is_kept = choose_holders(&forest, page->budget / BUDGET_PER_HOLDER);
	ht_json_open(&page->json, "holders", '{');
	write_roots(page, "exclusive", &forest, &forest.exclusive, is_kept);
	write_roots(page, "shared", &forest, &forest.shared, is_kept);
	ht_json_close(&page->json, '}');
	ht_holder_forest_deinit(&forest);
}
