#include "preload/writer/ingest/turns.h"

#include "preload/writer/base/futex.h"

enum {
	TURN_WORDS = 1 << 20,
	TURN_NS = 40000000,
	/* A thread is silent if it takes longer than SILENCE_NS to send this many words. */
	ACTIVE_WORDS = 2048,
	SILENCE_NS = 500000,
	/* A runnable thread gets longer. It may lack a core, but it may also spin on a lock. */
	RUNNABLE_SILENCE_NS = 8000000
};

struct ht_turns ht_turns_start(unsigned cores)
{
	/* One more covers the moments when a thread that has a turn is waiting too. */
	return (struct ht_turns){ .free_turns = cores + 1 };
}

/* The shim sleeps for as long as `waiting` is set. */
static void wake(const struct ht_turn *turn)
{
	atomic_store(&turn->ring->waiting, 0);
	ht_futex_wake(&turn->ring->waiting);
}

/* Wakes the thread, with a turn if one is free. */
static void admit(struct ht_turns *turns, struct ht_turn *turn)
{
	turn->state = turns->free_turns ? HT_TURN_RUNNING : HT_TURN_NONE;
	if (turns->free_turns) {
		turns->free_turns--;
		turn->began_ns = turn->words = 0;
		turn->next = turns->running;
		turns->running = turn;
	}
	wake(turn);
}

void ht_turns_offer(struct ht_turns *turns, struct ht_turn *turn)
{
	if (turn->state == HT_TURN_QUEUED)
		return;
	if (turn->state == HT_TURN_RUNNING) {
		wake(turn);
	} else if (turns->free_turns) {
		admit(turns, turn);
	} else {
		turn->state = HT_TURN_QUEUED;
		turn->next = NULL;
		*(turns->first_queued ? &turns->last_queued->next : &turns->first_queued) = turn;
		turns->last_queued = turn;
	}
}

static bool has_fallen_silent(struct ht_turn *turn, const struct ht_traced_process *process,
			      uint64_t now_ns)
{
	if (!turn->began_ns || turn->words - turn->words_when_active >= ACTIVE_WORDS) {
		turn->active_ns = now_ns;
		turn->words_when_active = turn->words;
	}
	if (!turn->began_ns)
		turn->began_ns = now_ns;
	uint64_t silence_ns = now_ns - turn->active_ns;
	return silence_ns >= RUNNABLE_SILENCE_NS ||
	       (silence_ns >= SILENCE_NS && !turn->ring->waiting &&
		!ht_traced_thread_is_runnable(process, turn->tid));
}

void ht_turns_review(struct ht_turns *turns, const struct ht_traced_process *process,
		     uint64_t now_ns)
{
	bool are_all_silent = true;
	for (struct ht_turn **link = &turns->running, *turn; (turn = *link);) {
		bool is_silent = has_fallen_silent(turn, process, now_ns);
		are_all_silent &= is_silent;
		if (is_silent || turn->words >= TURN_WORDS || now_ns - turn->began_ns >= TURN_NS) {
			*link = turn->next;
			turn->state = HT_TURN_NONE;
			turns->free_turns++;
		} else {
			link = &turn->next;
		}
	}
	/* If all were silent, they may be waiting for a queued thread's lock, so all are woken. */
	while (turns->first_queued && (turns->free_turns || are_all_silent)) {
		struct ht_turn *turn = turns->first_queued;
		turns->first_queued = turn->next;
		admit(turns, turn);
	}
}

int64_t ht_turns_timeout_ns(const struct ht_turns *turns)
{
	return turns->first_queued ? SILENCE_NS : INT64_MAX;
}
