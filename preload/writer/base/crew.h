/*
 * Threads that work in steps. Member 0 is the main thread. Whichever member finishes a step last
 * plans the next and starts it, and has everything to itself meanwhile. So a step costs one round
 * of wake-ups, and none for a member that has no part in it.
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "preload/writer/base/staffing.h"

struct ht_crew_task {
	/* Returns a bit for each member that is to work in the next step, or 0 at the end. */
	uint32_t (*plan)(void *context);
	void (*work)(void *context, unsigned member);
	void *context;
};

struct ht_crew_member {
	struct ht_crew *crew;
	sem_t started;
};

struct ht_crew {
	struct ht_crew_task task;
	unsigned size;
	_Atomic unsigned working;
	bool has_ended;
	struct ht_crew_member members[HT_MAX_WRITER_THREADS];
};

/* It has only the main thread so far, and must not move. */
void ht_crew_init(struct ht_crew *crew, struct ht_crew_task task);
/* Returns false if a limit leaves it smaller than that. */
bool ht_crew_grow(struct ht_crew *crew, unsigned size);
/* Ends the other threads. The crew cannot run or grow after that. */
void ht_crew_dismiss(struct ht_crew *crew);
/* For the main thread. Returns when the plan has come to its end. */
void ht_crew_run(struct ht_crew *crew);
