/*
 * Adds each allocation and release to the costs of its stack, its thread and its size.
 *
 * Each stack's share of the peak needs no second pass. Every new peak starts an epoch. The first
 * change to a stack in an epoch saves what the stack had live until then, which is what it had at
 * that peak. Threads are handled in the same way.
 *
 * Until ht_ledger_finish, HT_COST_LEAKED holds the bytes that are live at present, and the
 * profile's `sizes` are the allocation infos, to which events refer by their index.
 */
#pragma once

#include "analyzer/base/stack_index.h"
#include "analyzer/read/reader.h"
#include "analyzer/replay/clock.h"
#include "analyzer/replay/habit_watch.h"
#include "analyzer/replay/suppressions.h"
#include "analyzer/replay/timeline_builder.h"

/* More about an allocation info. Kept only with sampling, or with --from on a file by heaptrack. */
struct ht_info_counts {
	double calls_per_sample;
	int64_t requested;
	int64_t samples;
	int64_t live_samples;
	int64_t temporary_samples;
	int64_t live_inside; /* Blocks from inside the window, and from before it. */
	int64_t live_before;
};

/* The running totals. */
struct ht_tally {
	int64_t live;
	int64_t peak;
	int64_t allocated;
	int64_t max_live_since_tick;
	int64_t temporary_per_thread;
	uint32_t peak_epoch;
	uint32_t temporary_key; /* If the last event allocated, that of its release; else all ones.
				 */
};

struct ht_ledger {
	struct ht_profile *profile;
	const struct ht_query *query;
	const struct ht_replay_clock *clock;
	const struct ht_read_summary *summary;
	const struct ht_index_map *wanted_threads; /* By number; NULL for all. */
	struct ht_suppressor suppressor;

	struct ht_habit_watch habits;
	struct ht_touched_stacks touched;

	HT_ARRAY(struct ht_info_counts) info_counts;
	struct ht_stack_index stack_index;
	struct ht_index_map thread_indices; /* By number: an index plus 1. */
	struct ht_size_index charged_sizes;
	uint32_t recent_threads[64]; /* A cache of indices, by the low bits of the number. */

	struct ht_tally tally;
	bool has_huge_sizes; /* A batch of them might pass the limit on the sum. */
	uint64_t events;
	int64_t next_size;	   /* If not 0, the next event has this size and not its info's. */
	uint64_t guessed_releases; /* They may have been of blocks from before the window. */
	uint64_t unmatched_releases; /* They were of more than their stack had live. */
};

/* Borrows its arguments. */
void ht_ledger_init(struct ht_ledger *ledger, struct ht_profile *profile,
		    const struct ht_replay_clock *clock, const struct ht_read_summary *summary,
		    const struct ht_index_map *wanted_threads);
/* Works out the peaks and totals, applies the suppressions, and orders the threads. */
void ht_ledger_finish(struct ht_ledger *ledger);
void ht_ledger_deinit(struct ht_ledger *ledger);

/* With sampling, size is the bytes that a sample stands for, and requested is the block's size. */
void ht_ledger_add_info(struct ht_ledger *ledger, int64_t size, uint32_t trace, int64_t requested);
/* The last info that was added resizes blocks. */
void ht_ledger_mark_realloc(struct ht_ledger *ledger);
struct ht_error *ht_ledger_post_events(struct ht_ledger *ledger, const struct ht_heap_event *events,
				       size_t count);

/* Takes every live block for released, as at a gap in a rotated recording. */
void ht_ledger_forget_live(struct ht_ledger *ledger);

struct ht_thread *ht_ledger_find_thread(struct ht_ledger *ledger, uint32_t number);

/* Adds the thread if it is new, which moves the others. */
static inline struct ht_thread *ht_ledger_thread(struct ht_ledger *ledger, uint32_t number)
{
	uint32_t recent = ledger->recent_threads[number % HT_COUNT(ledger->recent_threads)];
	struct ht_thread *thread = &ledger->profile->threads.items[recent];
	return ht_likely(thread->number == number) ? thread : ht_ledger_find_thread(ledger, number);
}

/* The index of the trace's stack, which is added if it is new. */
uint32_t ht_ledger_stack(struct ht_ledger *ledger, uint32_t trace);

/*
 * For a query that ignores the heap: one call that takes `bytes`, and the release of any part of
 * them. birth_tick is what the clock's `ticks` was at the charge. Both do nothing outside the
 * window or for a thread that is not wanted.
 */
struct ht_error *ht_ledger_charge(struct ht_ledger *ledger, uint32_t stack, uint32_t thread,
				  int64_t bytes);
void ht_ledger_release(struct ht_ledger *ledger, uint32_t stack, uint32_t owner, int64_t bytes,
		       uint64_t birth_tick);

/* The rest is what ledger.c shares with the hot loops in posting.c. */

#define HT_NO_RELEASE UINT32_MAX /* No event has this key. */
#define HT_HUGE_SIZE (INT64_C(1) << 40)

/* Returns whether its leaks are suppressed, which only the threads need to know before the end. */
bool ht_ledger_prepare_stack(struct ht_ledger *ledger, uint32_t stack, uint32_t trace);
/* Saves the peak of every stack and thread, and counts the epochs from 0 again. */
void ht_ledger_save_peaks(struct ht_ledger *ledger);

static inline bool ht_ledger_guesses_ages(const struct ht_ledger *ledger)
{
	return ledger->query->from.text && !ledger->summary->is_heaptrace;
}

/* On the first change in an epoch, copies the live bytes to the peak cost. It has no branch. */
static inline void ht_save_thread_peak(struct ht_thread *thread, uint32_t current_epoch)
{
	int64_t *costs = thread->costs.of,
		is_stale = -(int64_t)(thread->peak_epoch != current_epoch);
	costs[HT_COST_PEAK] ^= (costs[HT_COST_PEAK] ^ costs[HT_COST_LEAKED]) & is_stale;
	thread->peak_epoch = current_epoch;
}

/* Here a branch costs less, since there are two figures to copy and new peaks come in runs. */
static inline void ht_save_stack_peak(struct ht_stack *stack, uint32_t current_epoch)
{
	if (ht_likely(stack->peak_epoch == current_epoch))
		return;
	stack->blocks.at_peak = stack->blocks.live;
	stack->costs.of[HT_COST_PEAK] = stack->costs.of[HT_COST_LEAKED];
	stack->peak_epoch = current_epoch;
}
