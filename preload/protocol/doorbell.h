/* A futex on which the writer sleeps, unless it was rung since the writer last looked for work. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum ht_doorbell {
	HT_DOORBELL_QUIET,
	HT_DOORBELL_ASLEEP,
	HT_DOORBELL_RUNG
};

/* Call once there is work. Returns whether the writer sleeps, and must be woken. */
static inline bool ht_doorbell_ring(_Atomic uint32_t *doorbell)
{
	return atomic_exchange(doorbell, HT_DOORBELL_RUNG) == HT_DOORBELL_ASLEEP;
}

/*
 * The writer calls this before it looks for work. It is an exchange, matched by the one above, so
 * that the writer sees the work of everyone whose ringing it erases.
 */
static inline void ht_doorbell_silence(_Atomic uint32_t *doorbell)
{
	atomic_exchange(doorbell, HT_DOORBELL_QUIET);
}

/* If this returns true, the writer may wait for as long as the word is HT_DOORBELL_ASLEEP. */
static inline bool ht_doorbell_lets_sleep(_Atomic uint32_t *doorbell)
{
	uint32_t quiet = HT_DOORBELL_QUIET;
	return atomic_compare_exchange_strong(doorbell, &quiet, HT_DOORBELL_ASLEEP);
}
