/* The thread that runs readings, so that the rings are drained meanwhile. Zero-initialize it. */
#pragma once

#include <semaphore.h>

#include "preload/writer/memory/reading.h"

struct ht_reading_thread {
	struct ht_reading_job reading; /* The thread owns it from a start until it is collected. */
	sem_t started;
	sem_t finished;
	bool has_thread;
	bool is_busy;
};

/* If no thread can be had, the reading is run at once. */
void ht_reading_thread_start(struct ht_reading_thread *reader);
/* Returns true, once, when a started reading has finished. */
bool ht_reading_thread_collect(struct ht_reading_thread *reader, bool may_wait);
