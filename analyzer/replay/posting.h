/* What ledger.c and posting.c share. ledger.h explains the epochs. */
#pragma once

#include "analyzer/replay/ledger.h"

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
