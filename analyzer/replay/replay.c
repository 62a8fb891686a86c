#include "analyzer/replay/replay.h"

#include <sys/param.h>

#include "common/format/format.h"

#define NO_KIND UINT32_MAX

enum {
	/* How many events ahead to fetch a kind, and then its stack. */
	KIND_PREFETCH = 16,
	STACK_PREFETCH = 8,
	CACHED_KINDS = 4096
};

static struct ht_thread *find_thread(struct ht_replay *replay, uint32_t number)
{
	struct ht_profile *profile = replay->profile;
	uint32_t index = ht_index_map_get(&replay->thread_indices, number);
	if (!index) {
		ht_push(&profile->threads, (struct ht_thread){ .number = number,
							       .start_ms = replay->ms,
							       .end_ms = -1,
							       .last_info = NO_KIND });
		index = (uint32_t)profile->threads.count;
		ht_map_put(&replay->thread_indices, number, index);
	}
	replay->recent_threads[number % HT_COUNT(replay->recent_threads)] = index - 1;
	return &profile->threads.items[index - 1];
}

static inline struct ht_thread *get_thread(struct ht_replay *replay, uint32_t number)
{
	uint32_t recent = replay->recent_threads[number % HT_COUNT(replay->recent_threads)];
	struct ht_thread *thread = &replay->profile->threads.items[recent];
	return ht_likely(thread->number == number) ? thread : find_thread(replay, number);
}

struct ht_thread *ht_replay_thread(struct ht_replay *replay, uint32_t number)
{
	return get_thread(replay, number);
}

uint32_t ht_replay_stack(struct ht_replay *replay, uint32_t trace)
{
	while (replay->trace_stacks.count <= trace)
		ht_push(&replay->trace_stacks, 0);
	uint32_t *index = &replay->trace_stacks.items[trace];
	if (!*index) {
		ht_push(&replay->profile->stacks, (struct ht_stack){ .trace = trace });
		*index = (uint32_t)replay->profile->stacks.count;
	}
	return *index - 1;
}

static struct ht_kind make_kind(struct ht_replay *replay, int64_t size, uint32_t trace,
				int64_t requested)
{
	struct ht_profile *profile = replay->profile;
	uint32_t size_index = ht_index_map_get(&replay->size_indices, (uint64_t)requested);
	if (!size_index) {
		ht_push(&profile->sizes, (struct ht_size_count){ .size = requested });
		size_index = (uint32_t)profile->sizes.count;
		ht_map_put(&replay->size_indices, (uint64_t)requested, size_index);
	}
	return (struct ht_kind){ .size = size,
				 .stack = ht_replay_stack(replay, trace),
				 .size_index = (size_index - 1) & HT_MAX_RECORDS,
				 .is_suppressed =
					 ht_suppressor_rule(&replay->suppressor, trace) != 0 };
}

static bool must_guess_ages(const struct ht_replay *replay)
{
	return replay->query->from.text && !replay->summary.is_heaptrace;
}

static void on_kind(struct ht_sink *sink, int64_t size, uint32_t trace, int64_t requested)
{
	struct ht_replay *replay = (struct ht_replay *)sink;
	bool is_sampled = replay->profile->sample_bytes != 0;
	if (!is_sampled || !requested || requested > size)
		requested = size;
	ht_push(&replay->kinds, make_kind(replay, size, trace, requested));
	if (is_sampled || must_guess_ages(replay))
		ht_push(&replay->kind_counts,
			(struct ht_kind_counts){
				.calls_per_sample = size ? (double)size / (double)requested : 1 });
}

static inline void save_peak(struct ht_costs *costs, uint32_t *epoch, uint32_t current_epoch)
{
	int64_t is_stale = -(int64_t)(*epoch != current_epoch);
	costs->of[HT_COST_PEAK] ^= (costs->of[HT_COST_PEAK] ^ costs->of[HT_COST_LEAKED]) & is_stale;
	*epoch = current_epoch;
}

static void save_all_peaks(struct ht_replay *replay)
{
	ht_for_each (stack, &replay->profile->stacks) {
		save_peak(&stack->costs, &stack->peak_epoch, replay->tally.peak_epoch);
		stack->peak_epoch = 0;
	}
	ht_for_each (thread, &replay->profile->threads) {
		save_peak(&thread->costs, &thread->peak_epoch, replay->tally.peak_epoch);
		thread->peak_epoch = 0;
	}
	replay->tally.peak_epoch = 0;
}

/* An allocation or a release, in one form: which comes next is more than a processor can predict.
 */
struct entry {
	int64_t is_release; /* All ones, or 0. */
	int64_t calls;
	int64_t temporary_calls;
	int64_t is_temporary; /* All ones, or 0. */
};

HT_ALWAYS_INLINE void add_entry(struct ht_costs *costs, int64_t size, struct entry entry)
{
	costs->of[HT_COST_ALLOCATIONS] += entry.calls;
	costs->of[HT_COST_ALLOCATED] += size & ~entry.is_release;
	costs->of[HT_COST_TEMPORARY] += entry.temporary_calls;
	costs->of[HT_COST_TEMPORARY_BYTES] += size & entry.is_temporary;
	costs->of[HT_COST_LEAKED] += (size ^ entry.is_release) - entry.is_release;
}

/* Returns false, having done nothing, for a release of more than the stack has live. */
HT_ALWAYS_INLINE bool post(struct ht_replay *replay, struct ht_tally *tally, struct ht_kind kind,
			   struct ht_thread *owner, struct entry entry)
{
	struct ht_stack *stack = &replay->profile->stacks.items[kind.stack];
	int64_t change = (kind.size ^ entry.is_release) - entry.is_release;
	if (ht_unlikely(stack->costs.of[HT_COST_LEAKED] + change < 0)) {
		replay->unmatched_releases++;
		return false;
	}
	save_peak(&stack->costs, &stack->peak_epoch, tally->peak_epoch);
	add_entry(&stack->costs, kind.size, entry);
	if (owner) {
		save_peak(&owner->costs, &owner->peak_epoch, tally->peak_epoch);
		add_entry(&owner->costs, kind.size, entry);
		if (ht_unlikely(kind.is_suppressed))
			owner->suppressed_bytes += change;
	}
	replay->profile->sizes.items[kind.size_index].calls += entry.calls;
	tally->allocated += kind.size & ~entry.is_release;
	tally->live += change;
	tally->max_live_since_tick = MAX(tally->max_live_since_tick, tally->live);
	tally->peak_epoch += tally->live > tally->peak;
	tally->peak = MAX(tally->peak, tally->live);
	return true;
}

static bool is_wanted(const struct ht_replay *replay, uint32_t owner, uint64_t birth_tick)
{
	return replay->window == HT_WINDOW_OPEN && birth_tick >= replay->opening_tick &&
	       (!replay->wanted_threads || ht_index_map_get(replay->wanted_threads, owner));
}

/* Without ages, a release is taken to be of the newest block of its size and stack. */
static bool guess_is_inside(struct ht_replay *replay, const struct ht_heap_event *event)
{
	struct ht_kind_counts *counts = &replay->kind_counts.items[event->info];
	bool is_inside =
		event->is_release ? counts->live_inside > 0 : replay->window == HT_WINDOW_OPEN;
	replay->guessed_releases += event->is_release && is_inside && counts->live_before > 0;
	*(is_inside ? &counts->live_inside : &counts->live_before) += event->is_release ? -1 : 1;
	return is_inside;
}

static bool is_event_wanted(struct ht_replay *replay, const struct ht_heap_event *event)
{
	if (must_guess_ages(replay) && event->info < replay->kind_counts.count)
		return guess_is_inside(replay, event);
	return is_wanted(replay, event->owner, replay->ticks - MIN(event->age, replay->ticks));
}

/* The whole calls that one more sample stands for. Rounding errors do not add up. */
static int64_t count_sample(struct ht_replay *replay, const struct ht_heap_event *event)
{
	struct ht_kind_counts *counts = &replay->kind_counts.items[event->info];
	int64_t *samples = event->is_release ? &counts->temporary_samples : &counts->samples;
	double before = (double)(*samples)++ * counts->calls_per_sample;
	return (int64_t)(before + counts->calls_per_sample + 0.5) - (int64_t)(before + 0.5);
}

static struct ht_error *too_many_bytes(void)
{
	return ht_error_create("the sizes add up to more than 2^60 bytes; the file is damaged");
}

static struct ht_error *check_tally(struct ht_replay *replay)
{
	if (replay->tally.peak_epoch > UINT32_MAX / 2)
		save_all_peaks(replay);
	replay->profile->totals.costs.of[HT_COST_LEAKED] = replay->tally.live;
	replay->profile->totals.costs.of[HT_COST_PEAK] = replay->tally.peak;
	return replay->tally.allocated > HT_MAX_AMOUNT ? too_many_bytes() : NULL;
}

/* What a run of events calls for. The usual runs have loops of their own, with these constant. */
enum {
	WITH_THREADS = 1 << 0,
	WITH_FILTER = 1 << 1,
	WITH_SAMPLES = 1 << 2,
	WITH_THREAD_TEMPORARIES = 1 << 3,
	WITH_THREAD_COSTS = 1 << 4,
};

HT_ALWAYS_INLINE void replay_event(struct ht_replay *replay, struct ht_tally *tally,
				   const struct ht_heap_event *event, unsigned needs)
{
	uint32_t is_release = -(uint32_t)event->is_release;
	int64_t in_process = (tally->last_info == event->info) & is_release;
	/* heaptrack_print's count, which ours equals, takes "none" for the first `a`. */
	int64_t by_heaptrack = (tally->last_info == NO_KIND) & (event->info == 0) & is_release;
	int64_t in_thread = 0;
	tally->last_info = event->info | is_release;
	struct ht_thread *owner = NULL;
	if (needs & WITH_THREADS) {
		struct ht_thread *thread = get_thread(replay, event->thread);
		in_thread = (thread->last_info == event->info) & (event->owner == event->thread) &
			    is_release;
		thread->last_info = event->info | is_release; /* NO_KIND after a release. */
	}
	if (needs & WITH_THREAD_COSTS)
		owner = get_thread(replay, event->owner);
	if ((needs & WITH_FILTER) && !is_event_wanted(replay, event))
		return;

	struct entry entry = { .is_release = -(int64_t)event->is_release,
			       .calls = !event->is_release };
	if ((needs & WITH_SAMPLES) && event->is_release) {
		const struct ht_kind_counts *seen = &replay->kind_counts.items[event->info];
		bool is_temporary =
			event->is_flagged_temporary && seen->temporary_samples < seen->samples;
		in_thread = in_process = is_temporary ? count_sample(replay, event) : 0;
	} else if (needs & WITH_SAMPLES) {
		entry.calls = count_sample(replay, event);
	}
	entry.temporary_calls = needs & WITH_THREAD_TEMPORARIES ? in_thread : in_process;
	entry.is_temporary = -(int64_t)(entry.temporary_calls != 0);
	if (!(needs & (WITH_THREAD_TEMPORARIES | WITH_SAMPLES)))
		entry.temporary_calls += by_heaptrack;
	if (post(replay, tally, replay->kinds.items[event->info], owner, entry))
		tally->temporary_per_thread += in_thread;
}

HT_ALWAYS_INLINE void replay_events(struct ht_replay *replay, const struct ht_heap_event *events,
				    size_t count, unsigned needs)
{
	const struct ht_kind *kinds = replay->kinds.items;
	const struct ht_stack *stacks = replay->profile->stacks.items;
	bool outgrows_cache = replay->kinds.count > CACHED_KINDS;
	struct ht_tally tally = replay->tally;
	for (size_t i = 0; i < count && tally.allocated <= HT_MAX_AMOUNT; i++) {
		if (outgrows_cache && i + KIND_PREFETCH < count) {
			const struct ht_stack *soon =
				&stacks[kinds[events[i + STACK_PREFETCH].info].stack];
			__builtin_prefetch(&kinds[events[i + KIND_PREFETCH].info]);
			__builtin_prefetch(&soon->costs);
			__builtin_prefetch(&soon->peak_epoch);
		}
		replay_event(replay, &tally, &events[i], needs);
	}
	replay->tally = tally;
}

static struct ht_error *on_events(struct ht_sink *sink, const struct ht_heap_event *events,
				  size_t count)
{
	struct ht_replay *replay = (struct ht_replay *)sink;
	const struct ht_query *query = replay->query;
	if (query->ignores_heap || replay->window == HT_WINDOW_CLOSED)
		return NULL;
	unsigned needs = replay->summary.is_heaptrace ? WITH_THREADS : 0;
	if (needs && (query->temporary_per_thread || query->thread))
		needs |= WITH_THREAD_TEMPORARIES;
	if (needs && !query->skips_thread_costs)
		needs |= WITH_THREAD_COSTS;
	if (query->from.text || replay->wanted_threads)
		needs |= WITH_FILTER;
	if (replay->profile->sample_bytes)
		needs |= WITH_SAMPLES;

	if (!needs)
		replay_events(replay, events, count, 0);
	else if (needs == WITH_THREADS)
		replay_events(replay, events, count, WITH_THREADS);
	else
		replay_events(replay, events, count, needs);
	return check_tally(replay);
}

static struct ht_kind kind_of_charge(struct ht_replay *replay, uint32_t stack, int64_t bytes)
{
	struct ht_kind kind =
		make_kind(replay, bytes, replay->profile->stacks.items[stack].trace, bytes);
	kind.stack = stack;
	return kind;
}

struct ht_error *ht_replay_charge(struct ht_replay *replay, uint32_t stack, uint32_t thread,
				  int64_t bytes)
{
	if (bytes > HT_MAX_AMOUNT)
		return too_many_bytes();
	if (is_wanted(replay, thread, replay->ticks))
		post(replay, &replay->tally, kind_of_charge(replay, stack, bytes),
		     get_thread(replay, thread), (struct entry){ .calls = 1 });
	return check_tally(replay);
}

void ht_replay_release(struct ht_replay *replay, uint32_t stack, uint32_t owner, int64_t bytes,
		       uint64_t birth_tick)
{
	if (is_wanted(replay, owner, birth_tick))
		post(replay, &replay->tally, kind_of_charge(replay, stack, bytes),
		     get_thread(replay, owner), (struct entry){ .is_release = -1 });
	replay->profile->totals.costs.of[HT_COST_LEAKED] = replay->tally.live;
}

static void take_point(struct ht_replay *replay, bool is_last)
{
	struct ht_profile *profile = replay->profile;
	int64_t live = profile->totals.costs.of[HT_COST_LEAKED];
	if (replay->peak_epoch_at_tick != replay->tally.peak_epoch)
		profile->peak_ms = replay->ms;
	replay->peak_epoch_at_tick = replay->tally.peak_epoch;
	/* An `R` record after the tick corrects the resident set. */
	ht_timeline_add_point(
		&profile->timeline,
		(struct ht_point){ .ms = replay->ms,
				   .heap_bytes = live,
				   .max_heap_bytes = replay->tally.max_live_since_tick,
				   .rss_bytes = replay->rss_bytes,
				   .mapped_bytes = (int64_t)replay->memory.ranges.bytes });
	replay->tally.max_live_since_tick = live;
	if (replay->query->moments)
		ht_timeline_offer_moment(&profile->timeline, &profile->stacks, replay->ms,
					 replay->query->moments, is_last);
}

static void on_tick(struct ht_sink *sink, int64_t ms)
{
	struct ht_replay *replay = (struct ht_replay *)sink;
	replay->last_tick_ms = ms;
	if (replay->window == HT_WINDOW_CLOSED)
		return;
	replay->ticks++;
	replay->ms = ms;
	if (replay->window == HT_WINDOW_OPEN)
		take_point(replay, false);
}

/* The events to come happened by `ms`, so they belong to a bound in time only if that does. */
static void on_coming_tick(struct ht_sink *sink, int64_t ms)
{
	struct ht_replay *replay = (struct ht_replay *)sink;
	const struct ht_time *from = &replay->query->from;
	const struct ht_time *to = &replay->query->to;
	if (ms == HT_NO_TICK)
		ms = replay->ms + 1;
	replay->coming_ms = ms;
	if (replay->window == HT_WINDOW_BEFORE && !from->mark.length &&
	    (ms > from->ms || !from->ms)) {
		replay->window = HT_WINDOW_OPEN;
		replay->opening_tick = replay->ticks;
	}
	if (replay->window == HT_WINDOW_OPEN && to->text && !to->mark.length && ms > to->ms)
		replay->window = HT_WINDOW_CLOSED;
}

void ht_replay_init(struct ht_replay *replay, struct ht_profile *profile,
		    const struct ht_query *query, const struct ht_index_map *wanted_threads)
{
	profile->is_windowed = query->from.text || query->to.text;
	*replay = (struct ht_replay){
		.sink = { .allocation_info = on_kind,
			  .events = on_events,
			  .tick = on_tick,
			  .coming_tick = profile->is_windowed ? on_coming_tick : NULL,
			  .record = ht_replay_record },
		.tally = { .last_info = NO_KIND },
		.profile = profile,
		.query = query,
		.wanted_threads = wanted_threads,
		.window = query->from.text ? HT_WINDOW_BEFORE : HT_WINDOW_OPEN,
	};
	ht_suppressor_init(&replay->suppressor, profile, query);
	find_thread(replay, 1);
}

static int by_number(const void *a, const void *b, void *context)
{
	(void)context;
	return ht_compare(((const struct ht_thread *)a)->number,
			  ((const struct ht_thread *)b)->number);
}

void ht_replay_finish(struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	struct ht_totals *totals = &profile->totals;
	/* As in heaptrack_print, the run ends a millisecond after its last tick. */
	totals->runtime_ms = ++replay->ms;
	take_point(replay, true);
	save_all_peaks(replay);
	ht_mappings_finish(replay);
	ht_residency_finish(replay);
	ht_suppressor_apply(&replay->suppressor);
	totals->costs = (struct ht_costs){ 0 };
	ht_for_each (stack, &profile->stacks)
		ht_costs_add(&totals->costs, &stack->costs, 1);
	profile->has_threads = replay->summary.is_heaptrace;
	totals->temporary_per_thread = profile->has_threads ? replay->tally.temporary_per_thread
							    : totals->costs.of[HT_COST_TEMPORARY];

	size_t kept = 0;
	ht_for_each (thread, &profile->threads) {
		thread->costs.of[HT_COST_LEAKED] -= thread->suppressed_bytes;
		if (!profile->has_threads && thread->number == 1)
			thread->costs = totals->costs;
		if (!replay->wanted_threads ||
		    ht_index_map_get(replay->wanted_threads, thread->number))
			profile->threads.items[kept++] = *thread;
	}
	profile->threads.count = kept;
	ht_sort(&profile->threads, by_number, NULL);
	ht_profile_sort_sizes(profile);
}

void ht_replay_deinit(struct ht_replay *replay)
{
	ht_mappings_deinit(&replay->memory);
	ht_suppressor_deinit(&replay->suppressor);
	free(replay->kinds.items);
	free(replay->kind_counts.items);
	free(replay->trace_stacks.items);
	ht_index_map_deinit(&replay->size_indices);
	ht_index_map_deinit(&replay->thread_indices);
}
