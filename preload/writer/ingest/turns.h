/*
 * Chooses which threads to wake when many wait for room in their rings. If all were woken, each
 * would run for one small ring's worth of events, and find its data gone from the cache every time.
 *
 * So only cores + 1 threads have a *turn* at a time. They are woken as soon as their rings have
 * room, and the others queue. A turn ends after 40 ms or 8 MiB of events, or when the thread falls
 * *silent*: it sends few events or none, perhaps because it is blocked. This is only advice, since
 * the shim stops waiting for its turn after half a second.
 */
#pragma once

#include "preload/writer/base/process.h"

/* One for each ring. Zero-initialize it, and set the first two members. */
struct ht_turn {
	struct ht_ring *ring;
	uint32_t tid;
	enum {
		HT_TURN_NONE,
		HT_TURN_QUEUED,
		HT_TURN_RUNNING
	} state;
	uint64_t words;		    /* Drained in this turn; the caller adds to it. */
	uint64_t words_when_active; /* These two are from when it was last seen not to be silent. */
	uint64_t active_ns;
	uint64_t began_ns;    /* 0 until the first review. */
	struct ht_turn *next; /* In the queue, or among those that have a turn. */
};

struct ht_turns {
	unsigned free_turns;
	struct ht_turn *running;
	struct ht_turn *first_queued;
	struct ht_turn *last_queued;
};

struct ht_turns ht_turns_start(unsigned cores);
/* The thread is waiting, and its ring has room again. */
void ht_turns_offer(struct ht_turns *turns, struct ht_turn *turn);
/* Ends the turns that are over, and gives them to queued threads. */
void ht_turns_review(struct ht_turns *turns, const struct ht_traced_process *process,
		     uint64_t now_ns);
/* How long the next review can wait. */
int64_t ht_turns_timeout_ns(const struct ht_turns *turns);
