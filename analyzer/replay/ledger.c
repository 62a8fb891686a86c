#include "analyzer/replay/ledger.h"

enum {
	ROOM_AHEAD = 1024 /* Arrays of zeros grow by this many items at a time. */
};

struct ht_thread *ht_ledger_find_thread(struct ht_ledger *ledger, uint32_t number)
{
	struct ht_profile *profile = ledger->profile;
	uint32_t index = ht_index_map_get(&ledger->thread_indices, number);
	if (!index) {
		ht_push(&profile->threads, (struct ht_thread){ .number = number,
							       .start_ms = ledger->clock->ms,
							       .end_ms = -1,
							       .temporary_key = HT_NO_RELEASE });
		index = (uint32_t)profile->threads.count;
		ht_map_put(&ledger->thread_indices, number, index);
	}
	ledger->recent_threads[number % HT_COUNT(ledger->recent_threads)] = index - 1;
	return &profile->threads.items[index - 1];
}

HT_ALWAYS_INLINE uint32_t stack_of(struct ht_ledger *ledger, uint32_t trace)
{
	struct ht_stacks *stacks = &ledger->profile->stacks;
	uint32_t index = ht_stack_index_add(&ledger->stack_index, trace, (uint32_t)stacks->count);
	if (index == stacks->count)
		ht_push(stacks, (struct ht_stack){ .trace = trace });
	return index;
}

uint32_t ht_ledger_stack(struct ht_ledger *ledger, uint32_t trace)
{
	return stack_of(ledger, trace);
}

static inline bool prepare_stack(struct ht_ledger *ledger, uint32_t stack, uint32_t trace)
{
	if (ledger->touched.count <= stack)
		ht_extend(&ledger->touched, (size_t)stack + ROOM_AHEAD);
	const struct ht_query *query = ledger->query;
	if (query->skips_thread_costs || ledger->profile->is_windowed)
		return false;
	return ht_suppressor_rule(&ledger->suppressor, trace) ||
	       (query->suppressed_traces && ht_index_map_get(query->suppressed_traces, trace));
}

bool ht_ledger_prepare_stack(struct ht_ledger *ledger, uint32_t stack, uint32_t trace)
{
	return prepare_stack(ledger, stack, trace);
}

void ht_ledger_add_info(struct ht_ledger *ledger, int64_t size, uint32_t trace, int64_t requested)
{
	bool is_sampled = ledger->profile->sample_bytes != 0;
	if (!is_sampled || !requested || requested > size)
		requested = size;
	uint32_t stack = stack_of(ledger, trace);
	ht_must(!(stack >> HT_STACK_BITS));
	ledger->has_huge_sizes |= size > HT_HUGE_SIZE;
	bool is_suppressed = prepare_stack(ledger, stack, trace);
	ht_push(&ledger->profile->sizes, (struct ht_stack_size){ .size = size,
								 .stack = stack,
								 .is_suppressed = is_suppressed });
	if (is_sampled || ht_ledger_guesses_ages(ledger))
		ht_push(&ledger->info_counts,
			(struct ht_info_counts){
				.calls_per_sample = size ? (double)size / (double)requested : 1,
				.requested = requested });
}

void ht_ledger_mark_realloc(struct ht_ledger *ledger)
{
	if (ledger->profile->sizes.count && !ledger->query->ignores_heap)
		ht_last(&ledger->profile->sizes)->is_realloc = true;
}

void ht_ledger_save_peaks(struct ht_ledger *ledger)
{
	ht_for_each (stack, &ledger->profile->stacks) {
		ht_save_stack_peak(stack, ledger->tally.peak_epoch);
		stack->peak_epoch = 0;
	}
	ht_for_each (thread, &ledger->profile->threads) {
		ht_save_thread_peak(thread, ledger->tally.peak_epoch);
		thread->peak_epoch = 0;
	}
	ledger->tally.peak_epoch = 0;
}

void ht_ledger_forget_live(struct ht_ledger *ledger)
{
	struct ht_profile *profile = ledger->profile;
	ht_ledger_save_peaks(ledger);
	ht_extend(&ledger->touched, profile->stacks.count);
	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		struct ht_stack *stack = &profile->stacks.items[i];
		if (stack->blocks.live && ledger->query->wants_all_habits)
			ht_habit_watch_change(&ledger->habits, i, -stack->blocks.live);
		if (stack->costs.of[HT_COST_LEAKED])
			ledger->touched.items[i] = HT_TOUCHED;
		stack->costs.of[HT_COST_LEAKED] = stack->blocks.live = 0;
	}
	ht_for_each (thread, &profile->threads)
		thread->costs.of[HT_COST_LEAKED] = thread->suppressed_bytes = 0;
	ht_for_each (counts, &ledger->info_counts)
		counts->live_samples = 0;
	profile->totals.costs.of[HT_COST_LEAKED] = ledger->tally.live = 0;
}

void ht_ledger_init(struct ht_ledger *ledger, struct ht_profile *profile,
		    const struct ht_replay_clock *clock, const struct ht_read_summary *summary,
		    const struct ht_index_map *wanted_threads)
{
	*ledger = (struct ht_ledger){
		.profile = profile,
		.query = clock->query,
		.clock = clock,
		.summary = summary,
		.wanted_threads = wanted_threads,
		.habits = { .profile = profile, .replaces = HT_REPLACES_NOTHING },
		.tally.temporary_key = HT_NO_RELEASE,
	};
	profile->has_all_habits = ledger->query->wants_all_habits;
	ht_suppressor_init(&ledger->suppressor, profile, ledger->query);
	ht_ledger_find_thread(ledger, 1);
}

static int by_number(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_thread *)a)->number,
			  ((const struct ht_thread *)b)->number);
}

void ht_ledger_finish(struct ht_ledger *ledger)
{
	struct ht_profile *profile = ledger->profile;
	struct ht_totals *totals = &profile->totals;
	ht_habit_watch_finish(&ledger->habits, ledger->clock->ms);
	ht_suppressor_begin(&ledger->suppressor);
	totals->costs = (struct ht_costs){ 0 };
	ht_for_each (stack, &profile->stacks) {
		ht_save_stack_peak(stack, ledger->tally.peak_epoch);
		stack->loss = 0;
		/* What is live at the end of a window is not yet leaked. */
		if (!profile->is_windowed)
			ht_suppressor_apply(&ledger->suppressor, stack);
		ht_costs_add_stack(&totals->costs, &profile->stacks, stack);
		ht_block_counts_add_stack(&totals->blocks, &profile->stacks, stack);
	}
	ht_suppressor_finish(&ledger->suppressor);
	totals->concurrent_peak_bytes = totals->costs.of[HT_COST_PEAK];
	profile->has_threads = ledger->summary->is_heaptrace;
	totals->temporary_per_thread = profile->has_threads ? ledger->tally.temporary_per_thread
							    : totals->costs.of[HT_COST_TEMPORARY];

	size_t kept = 0;
	ht_for_each (thread, &profile->threads) {
		ht_save_thread_peak(thread, ledger->tally.peak_epoch);
		thread->costs.of[HT_COST_LEAKED] -= thread->suppressed_bytes;
		if (!profile->has_threads && thread->number == 1)
			thread->costs = totals->costs;
		if (!ledger->wanted_threads ||
		    ht_index_map_get(ledger->wanted_threads, thread->number))
			profile->threads.items[kept++] = *thread;
	}
	profile->threads.count = kept;
	ht_sort(&profile->threads, by_number, NULL);
	for (size_t i = 0; !ledger->query->ignores_heap && i < ledger->info_counts.count; i++)
		profile->sizes.items[i].size = ledger->info_counts.items[i].requested;
}

void ht_ledger_deinit(struct ht_ledger *ledger)
{
	ht_suppressor_deinit(&ledger->suppressor);
	ht_habit_watch_deinit(&ledger->habits);
	free(ledger->touched.items);
	free(ledger->info_counts.items);
	ht_stack_index_deinit(&ledger->stack_index);
	ht_size_index_deinit(&ledger->charged_sizes);
	ht_index_map_deinit(&ledger->thread_indices);
}
