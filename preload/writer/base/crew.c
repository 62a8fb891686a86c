#include "preload/writer/base/crew.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "preload/writer/base/threads.h"

enum {
	STACK_BYTES = 256 << 10
};

void ht_crew_init(struct ht_crew *crew, void (*work)(void *context, unsigned member), void *context)
{
	*crew = (struct ht_crew){ .work = work, .context = context };
	sem_init(&crew->finished, 0, 0);
}

static void *serve(void *argument)
{
	struct ht_crew_member *member = argument;
	struct ht_crew *crew = member->crew;
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&member->started));
		crew->work(crew->context, (unsigned)(member - crew->members));
		if (--crew->working == 0)
			sem_post(&crew->finished);
	}
	return NULL;
}

bool ht_crew_grow(struct ht_crew *crew, unsigned size)
{
	for (; crew->size < size; crew->size++) {
		struct ht_crew_member *member = &crew->members[crew->size];
		char name[24];
		snprintf(name, sizeof(name), "ht-worker-%u", crew->size + 1);
		member->crew = crew;
		sem_init(&member->started, 0, 0);
		if (ht_start_thread(name, STACK_BYTES, serve, member) != 0)
			return false;
	}
	return true;
}

/* The main thread counts as working too, so that it is woken only if it has to wait. */
void ht_crew_begin_step(struct ht_crew *crew, uint32_t members)
{
	crew->working = (unsigned)__builtin_popcount(members) + 1;
	for (; members; members &= members - 1)
		sem_post(&crew->members[__builtin_ctz(members)].started);
}

void ht_crew_finish_step(struct ht_crew *crew)
{
	if (--crew->working != 0)
		TEMP_FAILURE_RETRY(sem_wait(&crew->finished));
}
