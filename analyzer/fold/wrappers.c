/*
 * The stacks are put into a tree that grows from the allocation outwards, so that a node is a chain
 * of calls, and its children are the calls that lead to that chain.
 */
#include "analyzer/fold/wrappers.h"

#include <sys/param.h>

enum {
	MAX_LEVELS = 8,
	MAX_PASSED_FRAMES = 64,
	/* Of more sizes than this, only the costly ones and an even spread are looked at. */
	MAX_SIZES = 1 << 14,
	CLIMBERS_PREFETCHED = 8,

	/* A wrapper serves this many kinds of callers. One that uses containers must serve more. */
	LEAST_KINDS = 3,
	LEAST_KINDS_WITH_CONTAINERS = 12,
	POOL_BLOCK_BYTES = 2000,
	LEAST_POOL_CALLERS = 4,
	/* The size of a function is judged by how many of its calls the recording has seen. */
	MAX_WRAPPER_CALLS = 12,
	MAX_HELPER_CALLS = 5
};

struct call_chain {
	uint32_t parent; /* The chain that this one calls. */
	uint32_t span;
	uint32_t call; /* See call_of(). */
	uint32_t callers;
	int64_t least_size;
	int64_t most_size;
	double calls;
	double bytes;
	double weight; /* Its share of all calls, plus its share of all bytes. */

	uint32_t kinds; /* Of callers that it serves. */
	bool uses_containers;
	bool is_above_pool;
	bool is_reached; /* All that it calls are wrappers. */
};

/* The chosen calls of one stack, on their way from the allocation outwards. */
struct size_climber {
	int64_t least_size;
	int64_t most_size;
	double calls;
	double bytes;
	double weight;
	uint32_t stack;
	uint32_t trace;
	uint32_t frames_taken;
	uint32_t chain;
};

struct wrapper_search {
	const struct ht_stack_table *table;
	const uint32_t *frame_spans;
	struct ht_spans *spans;
	uint32_t *calls_in_function;	    /* By the function's span. */
	HT_ARRAY(struct call_chain) chains; /* A parent comes before its children; 0 is the root. */
	struct ht_index_map children;	    /* By parent and call. */
	HT_ARRAY(struct size_climber) climbers;
};

/* Tells the places in the code apart: by the line if there is one, and else by the address. */
static uint32_t call_of(const struct wrapper_search *search, uint32_t frame)
{
	uint32_t span = search->frame_spans[frame];
	return search->spans->items[span].line ? span : (uint32_t)search->spans->count + frame;
}

static void count_calls_in_functions(struct wrapper_search *search)
{
	size_t spans = search->spans->count;
	search->calls_in_function = ht_new(uint32_t, spans);
	HT_AUTO_FREE bool *is_counted = ht_new(bool, spans + search->table->frames.count);
	for (uint32_t frame = 0; frame < search->table->frames.count; frame++) {
		uint32_t call = call_of(search, frame);
		uint32_t function = search->spans->items[search->frame_spans[frame]].function;
		search->calls_in_function[function] += !is_counted[call];
		is_counted[call] = true;
	}
}

/* `indices` maps a stack to its climber's index plus 1. */
static void add_size(struct wrapper_search *search, const struct ht_stack_size *size, double weight,
		     struct ht_index_map *indices)
{
	uint32_t number = ht_index_map_get(indices, size->stack);
	if (!number || !search->climbers.count) {
		ht_push(&search->climbers,
			(struct size_climber){ .least_size = INT64_MAX, .stack = size->stack });
		ht_map_put(indices, size->stack, number = (uint32_t)search->climbers.count);
	}
	struct size_climber *climber = &search->climbers.items[number - 1];
	double calls = (double)MAX(llabs(size->calls), 1);
	climber->least_size = MIN(climber->least_size, size->size);
	climber->most_size = MAX(climber->most_size, size->size);
	climber->calls += calls;
	climber->bytes += calls * (double)size->size;
	climber->weight += weight;
}

static void choose_climbers(struct wrapper_search *search, const struct ht_profile *profile)
{
	/* In a diff the totals are changes, and a size that has not changed has no calls. */
	const int64_t *total = profile->totals.costs.of, *base = profile->base.costs.of;
	double per_call =
		1 / (double)MAX(total[HT_COST_ALLOCATIONS] + base[HT_COST_ALLOCATIONS], 1);
	double per_byte = 1 / (double)MAX(total[HT_COST_ALLOCATED] + base[HT_COST_ALLOCATED], 1);
	size_t stride = 1 + profile->sizes.count / MAX_SIZES, until_next = 0;
	struct ht_index_map indices = { 0 };
	ht_for_each (size, &profile->sizes) {
		double weight = (double)MAX(llabs(size->calls), profile->is_diff) *
				(per_call + (double)size->size * per_byte);
		bool is_next = !until_next;
		until_next = is_next ? stride - 1 : until_next - 1;
		if (weight * MAX_SIZES >= 4 || (is_next && weight > 0))
			add_size(search, size, weight, &indices);
	}
	ht_index_map_deinit(&indices);
	/* In a loop of their own, these cache misses overlap. */
	ht_for_each (climber, &search->climbers)
		climber->trace = profile->stacks.items[climber->stack].trace;
}

/* Finds the climber's next frame that could be a site. *libraries counts the runtime's before it.
 */
static bool next_frame(const struct wrapper_search *search, struct size_climber *climber,
		       uint32_t *frame, unsigned *libraries)
{
	const struct ht_stack_table *table = search->table;
	for (int passed = 0; climber->trace && passed < MAX_PASSED_FRAMES; passed++) {
		const struct ht_trace *trace = &table->traces.items[climber->trace];
		const struct ht_ip *ip = &table->ips.items[trace->ip];
		*frame = ip->first_frame + climber->frames_taken++;
		if (climber->frames_taken == ip->frame_count) {
			climber->trace = trace->parent;
			climber->frames_taken = 0;
		}
		uint16_t flags = search->spans->items[search->frame_spans[*frame]].flags;
		if (ip->marker || ip->is_generated)
			return false;
		if (!(flags & (HT_SPAN_IS_RUNTIME | HT_SPAN_IS_ALLOCATOR | HT_SPAN_LACKS_EVIDENCE)))
			return true;
		*libraries += (flags & (HT_SPAN_IS_RUNTIME | HT_SPAN_LACKS_EVIDENCE)) != 0;
	}
	return false;
}

/* Moves the climber to the chain of its next caller. Returns false if it has none. */
static bool climb(struct wrapper_search *search, struct size_climber *climber)
{
	uint32_t frame;
	unsigned libraries = 0;
	if (!next_frame(search, climber, &frame, &libraries))
		return false;
	uint32_t call = call_of(search, frame), parent = climber->chain;
	climber->chain = ht_index_map_get(&search->children, ht_pair(parent, call));
	if (!climber->chain) {
		climber->chain = (uint32_t)search->chains.count;
		ht_map_put(&search->children, ht_pair(parent, call), climber->chain);
		ht_push(&search->chains, (struct call_chain){ .parent = parent,
							      .span = search->frame_spans[frame],
							      .call = call,
							      .least_size = INT64_MAX });
		search->chains.items[parent].callers++;
	}
	struct call_chain *chain = &search->chains.items[climber->chain];
	chain->least_size = MIN(chain->least_size, climber->least_size);
	chain->most_size = MAX(chain->most_size, climber->most_size);
	chain->calls += climber->calls;
	chain->bytes += climber->bytes;
	chain->weight += climber->weight;
	/* One frame of the runtime is operator new or strdup. Stripped Rust has its containers
	 * inlined. */
	libraries += search->spans->items[chain->span].flags & HT_SPAN_IS_INFERRED ? 2 : 0;
	chain->uses_containers |= libraries > 1 || search->chains.items[parent].uses_containers;
	return true;
}

static double mean_size(const struct call_chain *chain)
{
	return chain->bytes / chain->calls;
}

static bool has_large_blocks(const struct call_chain *chain)
{
	return chain->least_size >= POOL_BLOCK_BYTES / 2 && mean_size(chain) >= POOL_BLOCK_BYTES;
}

static uint32_t calls_in_function(const struct wrapper_search *search,
				  const struct call_chain *chain)
{
	return search->calls_in_function[search->spans->items[chain->span].function];
}

static bool may_be_wrapper(const struct wrapper_search *search, const struct call_chain *chain)
{
	return (chain->least_size < chain->most_size || has_large_blocks(chain)) &&
	       calls_in_function(search, chain) <= MAX_WRAPPER_CALLS;
}

/* The climbers' traces are far apart. This fetches that of a later one, and then its callers. */
HT_ALWAYS_INLINE void prefetch_climbers(const struct wrapper_search *search, size_t current)
{
	const struct ht_trace *traces = search->table->traces.items;
	const struct size_climber *climbers = &search->climbers.items[current];
	if (current + 2 * CLIMBERS_PREFETCHED >= search->climbers.count)
		return;
	__builtin_prefetch(&traces[climbers[2 * CLIMBERS_PREFETCHED].trace]);
	const struct ht_trace *soon = &traces[climbers[CLIMBERS_PREFETCHED].trace];
	__builtin_prefetch(&traces[soon->parent]);
	__builtin_prefetch(&search->table->ips.items[soon->ip]);
}

static void grow_chains(struct wrapper_search *search)
{
	ht_push(&search->chains, (struct call_chain){ .is_reached = true });
	for (int level = 0; level <= MAX_LEVELS; level++) {
		size_t kept = 0;
		ht_for_each (climber, &search->climbers) {
			prefetch_climbers(search, (size_t)(climber - search->climbers.items));
			if ((!level ||
			     may_be_wrapper(search, &search->chains.items[climber->chain])) &&
			    climb(search, climber))
				search->climbers.items[kept++] = *climber;
		}
		search->climbers.count = kept;
	}
}

static int by_parent_and_size(const void *a, const void *b)
{
	const struct call_chain *left = *(const struct call_chain *const *)a,
				*right = *(const struct call_chain *const *)b;
	int order = ht_compare(right->parent, left->parent);
	order = order ? order : ht_compare(mean_size(left), mean_size(right));
	return order ? order : ht_compare(left, right);
}

/* The callers are in the order of their mean sizes. */
static uint32_t count_kinds(struct call_chain *const *callers, size_t count)
{
	uint32_t kinds = 1;
	const struct call_chain *last = callers[0];
	for (size_t i = 1; i < count; i++) {
		if (callers[i]->least_size <= last->most_size &&
		    mean_size(callers[i]) < 2 * mean_size(last))
			continue;
		last = callers[i];
		kinds++;
	}
	return kinds;
}

static void judge_chain(const struct wrapper_search *search, struct call_chain *chain,
			struct call_chain *const *callers, size_t count)
{
	/* Above a pool, the sizes are the pool's, and only a great many callers mark a wrapper. */
	chain->kinds = chain->is_above_pool ? chain->callers / LEAST_POOL_CALLERS
					    : count_kinds(callers, count);
	if (!chain->is_above_pool && has_large_blocks(chain))
		chain->kinds = MAX(chain->kinds, chain->callers * LEAST_KINDS / LEAST_POOL_CALLERS);
	if (calls_in_function(search, chain) > MAX_HELPER_CALLS)
		return;
	/* A helper with few callers of its own is part of the wrappers that call it. */
	double weight = 0;
	uint32_t kinds = 0;
	for (size_t i = 0; i < count; i++) {
		weight += callers[i]->kinds >= LEAST_KINDS ? callers[i]->weight : 0;
		kinds += callers[i]->kinds >= LEAST_KINDS ? callers[i]->kinds : 1;
	}
	if (2 * weight >= chain->weight)
		chain->kinds = MAX(chain->kinds, kinds * 2 / 3);
}

/* Callers are judged before the chains that they call. */
static void judge_chains(struct wrapper_search *search)
{
	size_t count = search->chains.count - 1;
	HT_AUTO_FREE struct call_chain **order = ht_new(struct call_chain *, count);
	for (size_t i = 0; i < count; i++) {
		struct call_chain *chain = order[i] = &search->chains.items[i + 1];
		const struct call_chain *callee = &search->chains.items[chain->parent];
		chain->is_above_pool =
			chain->parent &&
			(callee->is_above_pool ||
			 (has_large_blocks(callee) && callee->callers >= LEAST_POOL_CALLERS));
	}
	qsort(order, count, sizeof(*order), by_parent_and_size);
	for (size_t first = 0; first < count && order[first]->parent;) {
		struct call_chain *chain = &search->chains.items[order[first]->parent];
		judge_chain(search, chain, order + first, chain->callers);
		first += chain->callers;
	}
}

/* A function without lines is one span, so it is a wrapper if a fair part of its work is passed on.
 */
static void mark_spans(struct wrapper_search *search)
{
	size_t count = search->spans->count;
	HT_AUTO_FREE bool *passes_on = ht_new(bool, count + search->table->frames.count);
	ht_for_each (chain, &search->chains)
		passes_on[chain->call] |=
			chain->kinds >=
			(chain->uses_containers ? LEAST_KINDS_WITH_CONTAINERS : LEAST_KINDS);
	HT_AUTO_FREE double *balance = ht_new(double, count);
	for (size_t i = 1; i < search->chains.count; i++) {
		struct call_chain *chain = &search->chains.items[i];
		const struct call_chain *callee = &search->chains.items[chain->parent];
		chain->is_reached =
			!chain->parent || (callee->is_reached && passes_on[callee->call]);
		if (chain->is_reached)
			balance[chain->span] +=
				passes_on[chain->call] ? 3 * chain->weight : -chain->weight;
	}
	for (size_t span = 0; span < count; span++)
		if (balance[span] > 0)
			search->spans->items[span].flags |=
				HT_SPAN_IS_ALLOCATOR | HT_SPAN_ACTS_AS_WRAPPER;
}

void ht_mark_wrappers(const struct ht_profile *profile, const uint32_t *frame_spans,
		      struct ht_spans *spans)
{
	struct wrapper_search search = { .table = &profile->table,
					 .frame_spans = frame_spans,
					 .spans = spans };
	count_calls_in_functions(&search);
	choose_climbers(&search, profile);
	grow_chains(&search);
	judge_chains(&search);
	mark_spans(&search);
	free(search.calls_in_function);
	free(search.chains.items);
	free(search.climbers.items);
	ht_index_map_deinit(&search.children);
}
