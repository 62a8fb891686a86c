#include "preload/writer/compression/packers.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/threads.h"

enum {
	STACK_BYTES = 256 << 10
};

void ht_packers_init(struct ht_packers *packers)
{
	*packers = (struct ht_packers){ .mutex = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&packers->queued, 0, 0);
}

static void pack(struct ht_packing_tools *tools, struct ht_packing_job *job)
{
	if (!tools->context)
		ht_check_memory((tools->context = ZSTD_createCCtx()) != NULL);
	const char *text = job->input;
	job->text_size = job->input_size;
	if (job->expand) {
		ht_check_memory(ht_array_reserve(&tools->text, job->text_room));
		job->text_size = job->expand(tools->text.items, job->input, job->input_size);
		text = tools->text.items;
	}
	size_t capacity = ZSTD_compressBound(job->text_size);
	ht_check_memory(capacity <= job->frame_capacity ||
			ht_array_grow(&job->frame, &job->frame_capacity, capacity, 1));
	ht_zstd_set_pace(tools->context, job->pace);
	job->frame_size =
		ZSTD_compress2(tools->context, job->frame, capacity, text, job->text_size);
	ht_check(ht_zstd_error(job->frame_size));
}

static void *serve(void *argument)
{
	struct ht_packers *packers = argument;
	struct ht_packing_tools tools = { 0 };
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&packers->queued));
		pthread_mutex_lock(&packers->mutex);
		struct ht_packing_job *job = packers->first;
		packers->first = job ? job->next : NULL;
		pthread_mutex_unlock(&packers->mutex);
		if (!job)
			break;
		pack(&tools, job);
		sem_post(&job->is_done);
	}
	ZSTD_freeCCtx(tools.context);
	free(tools.text.items);
	return NULL;
}

bool ht_packers_grow(struct ht_packers *packers, unsigned count)
{
	for (; packers->count < count; packers->count++) {
		char name[24];
		snprintf(name, sizeof(name), "ht-packer-%u", packers->count + 1);
		if (ht_start_thread(name, STACK_BYTES, serve, packers) != 0)
			return false;
	}
	return true;
}

void ht_packers_dismiss(struct ht_packers *packers)
{
	for (; packers->count; packers->count--)
		sem_post(&packers->queued);
}

void ht_packers_submit(struct ht_packers *packers, struct ht_packing_job *job)
{
	job->is_queued = ++packers->submitted % (2 * packers->count + 1) != 0;
	if (!job->is_queued)
		return;
	sem_init(&job->is_done, 0, 0);
	job->next = NULL;
	pthread_mutex_lock(&packers->mutex);
	*(packers->first ? &packers->last->next : &packers->first) = job;
	packers->last = job;
	pthread_mutex_unlock(&packers->mutex);
	sem_post(&packers->queued);
}

void ht_packers_await(struct ht_packers *packers, struct ht_packing_job *job)
{
	if (!job->is_queued) {
		pack(&packers->awaiters_tools, job);
		return;
	}
	TEMP_FAILURE_RETRY(sem_wait(&job->is_done));
	sem_destroy(&job->is_done);
}
