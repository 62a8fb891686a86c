/*
 * Has glibc start threads and load modules by internal calls, which a preloaded library cannot
 * intercept. The allocations must be recorded all the same.
 * usage: glibc_internal_calls SCENARIO
 */
#include <iconv.h>
#include <semaphore.h>
#include <signal.h>
#include <threads.h>
#include <time.h>

#include "tests/tracing/programs/bursts.h"

static sem_t ticked;

static void tick(union sigval unused)
{
	burst();
	sem_post(&ticked);
}

static int c11_thread(void *unused)
{
	burst();
	return 0;
}

/* glibc starts these without the pthread_create that a tracer can interpose. */
static void hidden_threads(void)
{
	timer_t timer;
	sem_init(&ticked, 0, 0);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick };
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	for (int i = 0; i < 10; i++) {
		CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 },
				    NULL) == 0);
		sem_wait(&ticked);
		thrd_t thread;
		CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
		thrd_join(thread, NULL);
	}
}

/* glibc loads and unloads these without the dlclose that a tracer can interpose. */
static void hidden_plugins(void)
{
	static const char *const encodings[] = { "UTF-16", "UTF-32", "UTF-7", "UNICODE", "KOI8-R" };
	for (int i = 0; i < 30; i++) {
		iconv_t converter = iconv_open(encodings[i % 5], "UTF-8");
		CHECK(converter != (iconv_t)-1 && iconv_close(converter) == 0);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(hidden_threads),
		SCENARIO(hidden_plugins),
		{ NULL, NULL },
	};
	CHECK(argc == 2);
	return run_between_bursts(find_scenario(scenarios, argv[1])->run);
}
