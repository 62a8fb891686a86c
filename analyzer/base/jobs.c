#include "analyzer/base/jobs.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
	MOST_THREADS = 8 /* The jobs soon wait for memory, and each thread takes some. */
};

struct job_queue {
	_Atomic size_t next;
	size_t count;
	void (*run)(void *context, size_t job);
	void *context;
};

size_t ht_core_count(void)
{
	cpu_set_t allowed;
	return sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : (size_t)CPU_COUNT(&allowed);
}

static void *work(void *argument)
{
	struct job_queue *queue = argument;
	for (size_t job; (job = queue->next++) < queue->count;)
		queue->run(queue->context, job);
	return NULL;
}

void ht_run_jobs(size_t count, void (*run)(void *context, size_t job), void *context)
{
	struct job_queue queue = { .count = count, .run = run, .context = context };
	pthread_t helpers[MOST_THREADS - 1];
	size_t cores = count > 1 ? ht_core_count() : 1, started = 0;
	while (started + 1 < MIN(MIN(count, cores), MOST_THREADS) &&
	       !pthread_create(&helpers[started], NULL, work, &queue))
		started++;
	work(&queue);
	while (started)
		pthread_join(helpers[--started], NULL);
}
