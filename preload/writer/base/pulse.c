#include "preload/writer/base/pulse.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/futex.h"
#include "preload/writer/base/threads.h"

enum {
	STACK_BYTES = 128 << 10
};

static struct ht_pulse *pulse;
static sem_t started;

void ht_pulse_init(struct ht_control *control)
{
	pulse = &control->pulse;
}

/* This has a thread of its own, because the main loop also stands still while names are found. */
static void *beat(void *unused)
{
	sem_post(&started);
	for (_Atomic uint32_t never = 0;; pulse->beats++)
		ht_futex_wait(&never, 0, (int64_t)HT_BEAT_MS * HT_NS_PER_MS);
	return unused;
}

void ht_pulse_start(void)
{
	sem_init(&started, 0, 0);
	if (ht_start_thread("ht-pulse", STACK_BYTES, beat, NULL) != 0) {
		pulse->has_no_beats = true;
		sem_post(&started);
	}
}

void ht_pulse_wait_for_start(void)
{
	TEMP_FAILURE_RETRY(sem_wait(&started));
}

void ht_pulse_count_write(void)
{
	if (pulse)
		pulse->writes++;
}
