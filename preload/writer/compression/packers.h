/*
 * Threads that compress chunks of text at the same time, each into a zstd frame of its own. The
 * thread that awaits the results has little else to do, so it takes half as many as one of them.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "common/base/array.h"
#include "preload/writer/compression/zstd_settings.h"

/* It can be used again once it has been awaited. Zero-initialize it. */
struct ht_packing_job {
	const char *input;
	size_t input_size;
	/* If not NULL, it makes the text from the input, in `text_room` bytes, and returns its
	 * size. */
	size_t (*expand)(char *text, const char *input, size_t size);
	size_t text_room;
	enum ht_pace pace;

	size_t text_size;
	char *frame;
	size_t frame_size;
	size_t frame_capacity;
	bool is_queued; /* Otherwise it is left to the thread that awaits it. */
	sem_t is_done;
	struct ht_packing_job *next;
};

/* What one thread packs with. Zero-initialize it. */
struct ht_packing_tools {
	ZSTD_CCtx *context;
	HT_ARRAY(char) text;
};

/* It must not move. */
struct ht_packers {
	unsigned count;
	unsigned submitted;
	struct ht_packing_tools awaiters_tools;
	sem_t queued;
	pthread_mutex_t mutex; /* Guards the list. */
	struct ht_packing_job *first;
	struct ht_packing_job *last;
};

void ht_packers_init(struct ht_packers *packers);
/* Returns false if a limit leaves fewer than that. */
bool ht_packers_grow(struct ht_packers *packers, unsigned count);
/* They end when they have done the jobs so far. */
void ht_packers_dismiss(struct ht_packers *packers);
/* Set the job's first five members. */
void ht_packers_submit(struct ht_packers *packers, struct ht_packing_job *job);
/* Call once for each submission, always from the same thread. */
void ht_packers_await(struct ht_packers *packers, struct ht_packing_job *job);
