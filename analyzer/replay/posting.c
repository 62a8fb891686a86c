/* The ledger's hot loops, which post events and charges to their stacks and threads. */
#include "analyzer/replay/ledger.h"

#include <sys/param.h>

#include "common/format/format.h"

enum {
	/* How many events ahead to prefetch an allocation info, and then its stack. */
	INFO_PREFETCH = 32,
	STACK_PREFETCH = 16,
	CACHED_INFOS = 8192
};

/*
 * An allocation or a release, as masks and counts. The processor cannot predict which of the two
 * comes next, so both go through the same arithmetic with no branch.
 */
struct ledger_entry {
	int64_t is_release; /* All ones, or 0. */
	int64_t calls;	    /* For a release, the temporary ones. */
	int64_t has_bytes;  /* All ones if the size goes with those calls, or 0. */
	int64_t blocks;	    /* The change in those that are live. */
};

HT_ALWAYS_INLINE void add_entry(int64_t *costs, int64_t size, struct ledger_entry entry)
{
	_Static_assert(HT_COST_ALLOCATED == HT_COST_ALLOCATIONS + 1 &&
			       HT_COST_TEMPORARY == HT_COST_ALLOCATIONS + 2 &&
			       HT_COST_TEMPORARY_BYTES == HT_COST_TEMPORARY + 1,
		       "calls are followed by their bytes");
	int64_t *calls = &costs[HT_COST_ALLOCATIONS - 2 * entry.is_release];
	calls[0] += entry.calls;
	calls[1] += size & entry.has_bytes;
}

/* What each event needs of the ledger. The hot loop works on a copy, which can stay in registers.
 */
struct open_books {
	struct ht_tally tally;
	struct ht_stack_size *infos;
	struct ht_stack *stacks;
	enum ht_touch *touched;
	struct ht_stack_habits *habits;
};

HT_ALWAYS_INLINE struct open_books open_books(const struct ht_ledger *ledger)
{
	return (struct open_books){ ledger->tally, ledger->profile->sizes.items,
				    ledger->profile->stacks.items, ledger->touched.items,
				    ledger->profile->habits.items };
}

/* Returns false, having done nothing, for a release of more than the stack has live. */
HT_ALWAYS_INLINE bool post(struct ht_ledger *ledger, struct open_books *books,
			   struct ht_stack_size *counted, struct ht_thread *owner,
			   struct ledger_entry entry)
{
	struct ht_tally *tally = &books->tally;
	struct ht_stack_size info = *counted;
	struct ht_stack *stack = &books->stacks[info.stack];
	int64_t change = (info.size ^ entry.is_release) - entry.is_release;
	int64_t live = stack->costs.of[HT_COST_LEAKED] + change;
	if (ht_unlikely(live < 0)) {
		ledger->unmatched_releases++;
		return false;
	}
	ht_save_stack_peak(stack, tally->peak_epoch);
	add_entry(stack->costs.of, info.size, entry);
	stack->costs.of[HT_COST_LEAKED] = live;
	stack->blocks.live += entry.blocks;
	books->touched[info.stack] = HT_TOUCHED + (live != 0);
	if (owner) {
		ht_save_thread_peak(owner, tally->peak_epoch);
		add_entry(owner->costs.of, info.size, entry);
		owner->costs.of[HT_COST_LEAKED] += change;
		if (ht_unlikely(info.is_suppressed))
			owner->suppressed_bytes += change;
	}
	counted->calls += entry.calls & ~entry.is_release;
	tally->allocated += info.size & ~entry.is_release;
	tally->live += change;
	tally->max_live_since_tick = MAX(tally->max_live_since_tick, tally->live);
	if (ht_unlikely(tally->live > tally->peak)) {
		tally->peak = tally->live;
		tally->peak_epoch++;
	}
	return true;
}

static bool is_wanted(const struct ht_ledger *ledger, uint32_t owner, uint64_t birth_tick)
{
	return ledger->clock->window == HT_WINDOW_OPEN &&
	       birth_tick >= ledger->clock->opening_tick &&
	       (!ledger->wanted_threads || ht_index_map_get(ledger->wanted_threads, owner));
}

/* heaptrack's releases have no age, so each is taken to be of the newest block of its info. */
static bool guess_is_inside(struct ht_ledger *ledger, const struct ht_heap_event *event)
{
	struct ht_info_counts *counts = &ledger->info_counts.items[ht_event_info(event)];
	bool is_release = ht_release_mask(event);
	bool is_inside =
		is_release ? counts->live_inside > 0 : ledger->clock->window == HT_WINDOW_OPEN;
	ledger->guessed_releases += is_release && is_inside && counts->live_before > 0;
	*(is_inside ? &counts->live_inside : &counts->live_before) += is_release ? -1 : 1;
	return is_inside;
}

static bool is_event_wanted(struct ht_ledger *ledger, const struct ht_heap_event *event)
{
	if (ht_ledger_guesses_ages(ledger) && ht_event_info(event) < ledger->info_counts.count)
		return guess_is_inside(ledger, event);
	return is_wanted(ledger, event->owner,
			 ledger->clock->ticks - MIN(event->age, ledger->clock->ticks));
}

/*
 * How many calls one more sample stands for. It rounds the running total, so errors do not add up.
 */
static int64_t count_sample(struct ht_ledger *ledger, const struct ht_heap_event *event)
{
	struct ht_info_counts *counts = &ledger->info_counts.items[ht_event_info(event)];
	bool is_release = ht_release_mask(event);
	int64_t *samples = is_release ? &counts->temporary_samples : &counts->samples;
	double before = (double)(*samples)++ * counts->calls_per_sample;
	return (int64_t)(before + counts->calls_per_sample + 0.5) - (int64_t)(before + 0.5);
}

/* The same for the change in live blocks, which comes back to 0 when all samples are released. */
static int64_t count_live_sample(struct ht_ledger *ledger, const struct ht_heap_event *event)
{
	struct ht_info_counts *counts = &ledger->info_counts.items[ht_event_info(event)];
	bool is_release = ht_release_mask(event);
	int64_t before = (int64_t)((double)counts->live_samples * counts->calls_per_sample + 0.5);
	if (counts->live_samples || !is_release)
		counts->live_samples += is_release ? -1 : 1;
	return (int64_t)((double)counts->live_samples * counts->calls_per_sample + 0.5) - before;
}

static struct ht_error *too_many_bytes(void)
{
	return ht_error_create("the sizes add up to more than 2^60 bytes; the file is damaged");
}

static struct ht_error *check_tally(struct ht_ledger *ledger)
{
	if (ledger->tally.peak_epoch > UINT32_MAX / 2)
		ht_ledger_save_peaks(ledger);
	ledger->profile->totals.costs.of[HT_COST_LEAKED] = ledger->tally.live;
	ledger->profile->totals.costs.of[HT_COST_PEAK] = ledger->tally.peak;
	return ledger->tally.allocated > HT_MAX_AMOUNT ? too_many_bytes() : NULL;
}

/* The work that a batch of events needs. The commonest sets get loops compiled for them. */
enum {
	WITH_THREADS = 1 << 0,
	WITH_FILTER = 1 << 1,
	WITH_SAMPLES = 1 << 2,
	WITH_THREAD_TEMPORARIES = 1 << 3,
	WITH_THREAD_COSTS = 1 << 4,
	WITH_SOME_HABITS = 1 << 5,
	WITH_RESTATED = 1 << 6,
	WITH_ALL_HABITS = 1 << 7,
	WITH_PREFETCHING = 1 << 8,
};

HT_ALWAYS_INLINE void watch_habits(struct ht_ledger *ledger, const struct open_books *books,
				   const struct ht_heap_event *event, struct ht_stack_size info,
				   int64_t live, int64_t blocks, unsigned needs)
{
	struct ht_habit_watch *watch = &ledger->habits;
	struct ht_stack_habits *entry = needs & WITH_ALL_HABITS
						? &books->habits[info.stack]
						: ht_habit_watch_find(watch, info.stack);
	if (!(needs & WITH_ALL_HABITS) && !entry) {
		watch->replaces = HT_REPLACES_NOTHING;
		return;
	}
	ht_add_to_habits(watch, &entry->habits, event, blocks, live);
	if (!(needs & WITH_SAMPLES))
		ht_note_replacement(watch, info, ht_release_mask(event), &entry->habits);
	if (needs & WITH_ALL_HABITS)
		ht_add_to_lifetimes(watch, entry, blocks);
}

HT_ALWAYS_INLINE void post_event(struct ht_ledger *ledger, struct open_books *books,
				 const struct ht_heap_event *event, unsigned needs)
{
	struct ht_tally *tally = &books->tally;
	uint32_t info = ht_event_info(event);
	int64_t is_release = ht_release_mask(event);
	uint32_t is_no_call = needs & WITH_RESTATED ? HT_NO_RELEASE : (uint32_t)is_release;
	/* A release is of a temporary block if the previous event allocated with the same info. */
	int64_t in_process = tally->temporary_key == event->key;
	int64_t in_thread = in_process;
	/*
	 * heaptrack_print uses index 0 for "no previous allocation", so it also counts a release of
	 * the first allocation info that follows a release. Our count is meant to equal its count.
	 */
	bool is_first_after_release =
		ht_pair(event->key, tally->temporary_key) == ht_pair(HT_RELEASE_BIT, HT_NO_RELEASE);
	tally->temporary_key = event->key | HT_RELEASE_BIT | is_no_call;
	if (needs & WITH_THREADS) {
		struct ht_thread *thread = ht_ledger_thread(ledger, event->thread);
		in_thread = (thread->temporary_key == event->key) & (event->owner == event->thread);
		thread->temporary_key = tally->temporary_key;
	}
	struct ht_thread *owner =
		needs & WITH_THREAD_COSTS ? ht_ledger_thread(ledger, event->owner) : NULL;
	if ((needs & WITH_FILTER) && !is_event_wanted(ledger, event))
		return;

	struct ledger_entry entry = { .is_release = is_release,
				      .calls = needs & WITH_RESTATED ? 0 : is_release + 1 };
	entry.blocks = needs & WITH_SAMPLES ? count_live_sample(ledger, event) : is_release | 1;
	if ((needs & WITH_SAMPLES) && is_release) {
		const struct ht_info_counts *seen = &ledger->info_counts.items[info];
		bool is_temporary =
			event->is_flagged_temporary && seen->temporary_samples < seen->samples;
		in_thread = in_process = is_temporary ? count_sample(ledger, event) : 0;
	} else if ((needs & WITH_SAMPLES) && !is_no_call) {
		entry.calls = count_sample(ledger, event);
	}
	entry.calls += needs & WITH_THREAD_TEMPORARIES ? in_thread : in_process;
	entry.has_bytes =
		needs & WITH_SAMPLES ? -(int64_t)(entry.calls || !is_no_call) : -entry.calls;
	if (ht_unlikely(is_first_after_release) &&
	    !(needs & (WITH_THREAD_TEMPORARIES | WITH_SAMPLES)))
		entry.calls++;
	if (!post(ledger, books, &books->infos[info], owner, entry))
		return;
	tally->temporary_per_thread += in_thread;
	if (needs & (WITH_SOME_HABITS | WITH_ALL_HABITS))
		watch_habits(ledger, books, event, books->infos[info],
			     books->stacks[books->infos[info].stack].costs.of[HT_COST_LEAKED],
			     entry.blocks, needs);
}

/* An item may lie in two cache lines, so both of its ends are fetched. */
HT_ALWAYS_INLINE void prefetch_info(const struct open_books *books,
				    const struct ht_heap_event *event)
{
	__builtin_prefetch(&books->infos[ht_event_info(event)]);
	__builtin_prefetch((const char *)&books->infos[ht_event_info(event) + 1] - 1);
}

HT_ALWAYS_INLINE void prefetch_stack(const struct open_books *books,
				     const struct ht_heap_event *event, unsigned needs)
{
	uint32_t stack = books->infos[ht_event_info(event)].stack;
	__builtin_prefetch(&books->stacks[stack].costs);
	__builtin_prefetch(&books->stacks[stack].peak_epoch);
	if (needs & WITH_ALL_HABITS) {
		__builtin_prefetch(&books->habits[stack].habits);
		__builtin_prefetch(&books->habits[stack].new_blocks);
	}
}

static bool needs_prefetching(const struct ht_ledger *ledger, size_t count)
{
	return ledger->profile->sizes.count > CACHED_INFOS && count > INFO_PREFETCH;
}

/* These two fetch what a loop that looks ahead leaves out at its start, and at its end. */
HT_ALWAYS_INLINE void prefetch_first(const struct open_books *books,
				     const struct ht_heap_event *event, unsigned needs)
{
	for (size_t i = 0; i < INFO_PREFETCH; i++)
		prefetch_info(books, event + i);
	for (size_t i = 0; i < STACK_PREFETCH; i++)
		prefetch_stack(books, event + i, needs);
}

HT_ALWAYS_INLINE void prefetch_last(const struct open_books *books,
				    const struct ht_heap_event *event, unsigned needs)
{
	for (size_t i = STACK_PREFETCH; i < INFO_PREFETCH; i++)
		prefetch_stack(books, event + i, needs);
}

HT_ALWAYS_INLINE void post_events(struct ht_ledger *ledger, const struct ht_heap_event *event,
				  size_t count, unsigned needs)
{
	const struct ht_heap_event *end = event + count;
	struct open_books books = open_books(ledger);
	if (needs_prefetching(ledger, count)) {
		prefetch_first(&books, event, needs);
		for (; event < end - INFO_PREFETCH && books.tally.allocated <= HT_MAX_AMOUNT;
		     event++) {
			prefetch_info(&books, event + INFO_PREFETCH);
			prefetch_stack(&books, event + STACK_PREFETCH, needs);
			post_event(ledger, &books, event, needs);
		}
		prefetch_last(&books, event, needs);
	}
	for (; event < end && books.tally.allocated <= HT_MAX_AMOUNT; event++)
		post_event(ledger, &books, event, needs);
	ledger->tally = books.tally;
}

/*
 * What post_event() does for events of one thread, in two thirds of the instructions. It adds to
 * the totals only at the end, and returns at the first event that takes more care. The sizes must
 * be too small for a sum to overflow. `owner` is needed only for WITH_THREAD_COSTS.
 */
HT_ALWAYS_INLINE const struct ht_heap_event *post_usual_events(struct ht_ledger *ledger,
							       struct ht_thread *owner,
							       const struct ht_heap_event *first,
							       const struct ht_heap_event *end,
							       unsigned needs)
{
	const struct open_books books = open_books(ledger);
	struct ht_tally *tally = &ledger->tally;
	uint32_t temporary_key = tally->temporary_key;
	int64_t total = tally->live, most = tally->max_live_since_tick;
	int64_t moved = 0, temporaries = 0, temporary_bytes = 0, releases = 0;
	if (needs & WITH_THREAD_COSTS)
		ht_save_thread_peak(owner, tally->peak_epoch);
	const struct ht_heap_event *event = first;
	for (; event < end && event->key != HT_RELEASE_BIT; event++) {
		if (needs & WITH_PREFETCHING) {
			prefetch_info(&books, event + INFO_PREFETCH);
			prefetch_stack(&books, event + STACK_PREFETCH, needs);
		}
		uint32_t key = event->key;
		int64_t is_release = ht_release_mask(event);
		struct ht_stack_size *info = &books.infos[ht_event_info(event)];
		uint32_t index = info->stack;
		struct ht_stack *stack = &books.stacks[index];
		int64_t size = info->size, sign = is_release | 1;
		int64_t live = stack->costs.of[HT_COST_LEAKED] + size * sign;
		if (ht_unlikely(live < 0 || ((needs & WITH_THREAD_COSTS) && info->is_suppressed)))
			break;
		ht_save_stack_peak(stack, tally->peak_epoch);
		stack->costs.of[HT_COST_LEAKED] = live;
		stack->blocks.live += sign;
		books.touched[index] = HT_TOUCHED + (live != 0);
		total += size * sign;
		moved += size;
		int64_t is_temporary = key == temporary_key, calls = is_release + 1 + is_temporary;
		temporaries += is_temporary;
		temporary_bytes += size & -is_temporary;
		releases -= is_release;
		temporary_key = key | HT_RELEASE_BIT | (uint32_t)is_release;
		info->calls += is_release + 1;
		add_entry(stack->costs.of, size,
			  (struct ledger_entry){ is_release, calls, -calls, sign });
		if (needs & WITH_ALL_HABITS)
			watch_habits(ledger, &books, event, *info, live, sign, needs);
		most = MAX(most, total);
		if (ht_unlikely(total > tally->peak)) {
			tally->peak = total;
			tally->peak_epoch++;
			if (needs & WITH_THREAD_COSTS) {
				owner->costs.of[HT_COST_PEAK] =
					owner->costs.of[HT_COST_LEAKED] + total - tally->live;
				owner->peak_epoch = tally->peak_epoch;
			}
		}
	}
	int64_t allocated = (moved + total - tally->live) / 2;
	if (needs & WITH_THREAD_COSTS)
		ht_costs_add(&owner->costs,
			     &(struct ht_costs){ { [HT_COST_ALLOCATIONS] = event - first - releases,
						   [HT_COST_ALLOCATED] = allocated,
						   [HT_COST_TEMPORARY] = temporaries,
						   [HT_COST_TEMPORARY_BYTES] = temporary_bytes,
						   [HT_COST_LEAKED] = total - tally->live } },
			     1);
	tally->allocated += allocated;
	tally->live = total;
	tally->max_live_since_tick = most;
	tally->temporary_per_thread += temporaries;
	tally->temporary_key = temporary_key;
	return event;
}

typedef const struct ht_heap_event *usual_loop(struct ht_ledger *ledger, struct ht_thread *owner,
					       const struct ht_heap_event *first,
					       const struct ht_heap_event *end);

/* The loops for one set of needs. Each is a function, so that it has the registers to itself. */
struct posting_loops {
	unsigned needs;
	void (*general)(struct ht_ledger *ledger, const struct ht_heap_event *events, size_t count);
	usual_loop *usual;
	usual_loop *prefetching;
};

#define DEFINE_USUAL_LOOP(name, needs)                                                             \
	static const struct ht_heap_event *name(struct ht_ledger *ledger, struct ht_thread *owner, \
						const struct ht_heap_event *first,                 \
						const struct ht_heap_event *end)                   \
	{                                                                                          \
		return post_usual_events(ledger, owner, first, end, needs);                        \
	}

#define DEFINE_LOOPS(name, needs)                                                             \
	static void post_##name(struct ht_ledger *ledger, const struct ht_heap_event *events, \
				size_t count)                                                 \
	{                                                                                     \
		post_events(ledger, events, count, needs);                                    \
	}                                                                                     \
	DEFINE_USUAL_LOOP(post_usual_##name, needs)                                           \
	DEFINE_USUAL_LOOP(post_prefetching_##name, (needs) | WITH_PREFETCHING)                \
	static const struct posting_loops name = { needs, post_##name, post_usual_##name,     \
						   post_prefetching_##name }

DEFINE_LOOPS(for_heaptrack, 0);
DEFINE_LOOPS(for_summary, WITH_THREADS);
DEFINE_LOOPS(for_views, WITH_THREADS | WITH_THREAD_COSTS);
DEFINE_LOOPS(for_page, WITH_THREADS | WITH_THREAD_COSTS | WITH_ALL_HABITS);

static bool is_usual_batch(const struct ht_ledger *ledger, const struct ht_heap_event *events,
			   size_t count)
{
	if (!count || ledger->has_huge_sizes || ledger->tally.allocated > HT_MAX_AMOUNT / 2)
		return false;
	uint64_t first = ht_pair(events->thread, events->thread), differences = 0;
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		differences |= first ^ ht_pair(events[i].owner, events[i].thread);
	return !differences;
}

/* After its first event, a thread that is alone has the same temporaries as the process. */
static void post_usual_batch(struct ht_ledger *ledger, const struct posting_loops *loops,
			     const struct ht_heap_event *event, size_t count)
{
	const struct ht_heap_event *end = event + count;
	const struct open_books books = open_books(ledger);
	const struct ht_heap_event *prefetched_end =
		needs_prefetching(ledger, count) ? end - INFO_PREFETCH : event;
	/* Without threads, the events are all of the first. */
	struct ht_thread *thread =
		ht_ledger_thread(ledger, loops->needs & WITH_THREADS ? event->thread : 1);
	if (event < prefetched_end)
		prefetch_first(&books, event, loops->needs);
	while (event < end) {
		loops->general(ledger, event++, 1);
		if (event < prefetched_end &&
		    (event = loops->prefetching(ledger, thread, event, prefetched_end)) ==
			    prefetched_end)
			prefetch_last(&books, event, loops->needs);
		if (event >= prefetched_end)
			event = loops->usual(ledger, thread, event, end);
		thread->temporary_key = ledger->tally.temporary_key;
	}
}

static void post_as_needed(struct ht_ledger *ledger, const struct ht_heap_event *events,
			   size_t count, unsigned needs)
{
	static const struct posting_loops *const compiled[] = { &for_heaptrack, &for_summary,
								&for_views, &for_page };
	for (size_t i = 0; i < HT_COUNT(compiled); i++) {
		if (compiled[i]->needs != needs)
			continue;
		if (is_usual_batch(ledger, events, count))
			post_usual_batch(ledger, compiled[i], events, count);
		else
			compiled[i]->general(ledger, events, count);
		return;
	}
	post_events(ledger, events, count, needs);
}

static struct ht_error *post_batch(struct ht_ledger *ledger, const struct ht_heap_event *events,
				   size_t count)
{
	const struct ht_query *query = ledger->query;
	if (query->ignores_heap || ledger->clock->window == HT_WINDOW_CLOSED)
		return NULL;
	unsigned needs = ledger->summary->is_heaptrace ? WITH_THREADS : 0;
	if (needs && (query->temporary_per_thread || query->thread))
		needs |= WITH_THREAD_TEMPORARIES;
	if (needs && !query->skips_thread_costs)
		needs |= WITH_THREAD_COSTS;
	if (query->from.text || ledger->wanted_threads)
		needs |= WITH_FILTER;
	if (ledger->profile->sample_bytes)
		needs |= WITH_SAMPLES;
	if (ledger->summary->is_restating) {
		needs |= WITH_RESTATED;
		if (query->wants_all_habits && ht_habit_watch_begin_batch(&ledger->habits, 0))
			needs |= WITH_ALL_HABITS;
	} else {
		if (ht_habit_watch_begin_batch(&ledger->habits, ledger->events))
			needs |= query->wants_all_habits ? WITH_ALL_HABITS : WITH_SOME_HABITS;
		ledger->events += count;
	}

	post_as_needed(ledger, events, count, needs);
	return check_tally(ledger);
}

struct ht_error *ht_ledger_post_events(struct ht_ledger *ledger, const struct ht_heap_event *events,
				       size_t count)
{
	if (ht_likely(!ledger->next_size || !count))
		return post_batch(ledger, events, count);
	struct ht_stack_size *info = &ledger->profile->sizes.items[ht_event_info(events)];
	int64_t rounded = info->size;
	ledger->has_huge_sizes |= ledger->next_size > HT_HUGE_SIZE;
	info->size = ledger->next_size;
	struct ht_error *error = post_batch(ledger, events, 1);
	info->size = rounded;
	ledger->next_size = 0;
	return error ? error : post_batch(ledger, events + 1, count - 1);
}

/* Heap events are ignored when there are charges, so it does no harm that indices shift. */
static struct ht_stack_size *info_of_charge(struct ht_ledger *ledger, uint32_t stack, int64_t bytes)
{
	struct ht_stack_size info = { .size = bytes, .stack = stack };
	info.is_suppressed =
		ht_ledger_prepare_stack(ledger, stack, ledger->profile->stacks.items[stack].trace);
	return ht_profile_size(ledger->profile, &ledger->charged_sizes, info);
}

static void post_charge(struct ht_ledger *ledger, uint32_t stack, uint32_t thread, int64_t bytes,
			struct ledger_entry entry)
{
	struct ht_stack_size *info = info_of_charge(ledger, stack, bytes);
	struct open_books books = open_books(ledger);
	post(ledger, &books, info, ht_ledger_thread(ledger, thread), entry);
	ledger->tally = books.tally;
}

struct ht_error *ht_ledger_charge(struct ht_ledger *ledger, uint32_t stack, uint32_t thread,
				  int64_t bytes)
{
	if (bytes > HT_MAX_AMOUNT)
		return too_many_bytes();
	int64_t calls = !ledger->summary->is_restating;
	if (is_wanted(ledger, thread, ledger->clock->ticks))
		post_charge(ledger, stack, thread, bytes,
			    (struct ledger_entry){ .calls = calls, .has_bytes = -calls });
	return check_tally(ledger);
}

void ht_ledger_release(struct ht_ledger *ledger, uint32_t stack, uint32_t owner, int64_t bytes,
		       uint64_t birth_tick)
{
	if (is_wanted(ledger, owner, birth_tick))
		post_charge(ledger, stack, owner, bytes, (struct ledger_entry){ .is_release = -1 });
	ledger->profile->totals.costs.of[HT_COST_LEAKED] = ledger->tally.live;
}
