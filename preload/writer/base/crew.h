/*
 * Threads that work in steps with the main thread. It starts some of them, does work of its own,
 * and waits for them all. Between two steps it has everything to itself.
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "preload/writer/base/staffing.h"

struct ht_crew_member {
	struct ht_crew *crew;
	sem_t started;
};

struct ht_crew {
	void (*work)(void *context, unsigned member);
	void *context;
	unsigned size;
	_Atomic unsigned working;
	sem_t finished;
	struct ht_crew_member members[HT_MAX_WRITER_THREADS];
};

/* It has no members yet, and must not move. */
void ht_crew_init(struct ht_crew *crew, void (*work)(void *context, unsigned member),
		  void *context);
/* Returns false if a limit leaves it smaller than that. */
bool ht_crew_grow(struct ht_crew *crew, unsigned size);

/* Has each member whose bit is set call `work` once. */
void ht_crew_begin_step(struct ht_crew *crew, uint32_t members);
void ht_crew_finish_step(struct ht_crew *crew);
