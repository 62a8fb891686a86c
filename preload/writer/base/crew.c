#include "preload/writer/base/crew.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "preload/writer/base/threads.h"

enum {
	STACK_BYTES = 256 << 10
};

void ht_crew_init(struct ht_crew *crew, struct ht_crew_task task)
{
	*crew = (struct ht_crew){ .task = task, .size = 1 };
	sem_init(&crew->members[0].started, 0, 0);
}

/* A member that posts to itself makes no system call. */
static void start_step(struct ht_crew *crew)
{
	uint32_t members = crew->task.plan(crew->task.context);
	crew->has_ended = !members;
	crew->working = (unsigned)__builtin_popcount(members);
	for (members = members ? members : 1; members; members &= members - 1)
		sem_post(&crew->members[__builtin_ctz(members)].started);
}

/* At the end of a run only the main thread is woken, so the others stay. */
static void take_part(struct ht_crew *crew, unsigned member)
{
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&crew->members[member].started));
		if (crew->has_ended)
			return;
		crew->task.work(crew->task.context, member);
		if (--crew->working == 0)
			start_step(crew);
	}
}

static void *serve(void *argument)
{
	struct ht_crew_member *member = argument;
	take_part(member->crew, (unsigned)(member - member->crew->members));
	return NULL;
}

bool ht_crew_grow(struct ht_crew *crew, unsigned size)
{
	for (; crew->size < size; crew->size++) {
		struct ht_crew_member *member = &crew->members[crew->size];
		char name[24];
		snprintf(name, sizeof(name), "ht-worker-%u", crew->size);
		member->crew = crew;
		sem_init(&member->started, 0, 0);
		if (ht_start_thread(name, STACK_BYTES, serve, member) != 0)
			return false;
	}
	return true;
}

void ht_crew_dismiss(struct ht_crew *crew)
{
	crew->has_ended = true;
	for (; crew->size > 1; crew->size--)
		sem_post(&crew->members[crew->size - 1].started);
}

void ht_crew_run(struct ht_crew *crew)
{
	start_step(crew);
	take_part(crew, 0);
}
