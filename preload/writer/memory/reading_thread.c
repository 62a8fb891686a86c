#include "preload/writer/memory/reading_thread.h"

#include "preload/writer/base/threads.h"

enum {
	STACK_BYTES = 256 << 10
};

static void *run_readings(void *argument)
{
	struct ht_reading_thread *reader = argument;
	for (;;) {
		if (sem_wait(&reader->started) != 0)
			continue;
		ht_reading_run(&reader->reading);
		sem_post(&reader->finished);
	}
	return NULL;
}

static bool create_thread(struct ht_reading_thread *reader)
{
	sem_init(&reader->started, 0, 0);
	sem_init(&reader->finished, 0, 0);
	return ht_start_thread("ht-reading", STACK_BYTES, run_readings, reader) == 0;
}

void ht_reading_thread_start(struct ht_reading_thread *reader)
{
	reader->is_busy = true;
	reader->has_thread = reader->has_thread || create_thread(reader);
	if (!reader->has_thread)
		ht_reading_run(&reader->reading);
	sem_post(reader->has_thread ? &reader->started : &reader->finished);
}

bool ht_reading_thread_collect(struct ht_reading_thread *reader, bool may_wait)
{
	if (!reader->is_busy)
		return false;
	while ((may_wait ? sem_wait : sem_trywait)(&reader->finished) != 0)
		if (!may_wait)
			return false;
	reader->is_busy = false;
	return true;
}
