/*
 * Allocates where a tracer that takes a lock or waits could hang or be cut off: inside its own
 * hook, under the loader's lock, and in a thread that is ending or cancelled. Prints how many calls
 * of marked_site it made.
 * usage: deadlock_contexts SCENARIO
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/time.h>

#include "tests/tracing/programs/allocate.h"

static atomic_bool done;

static void in_thread(void *(*function)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, function, NULL) == 0 &&
	      pthread_join(thread, NULL) == 0);
}

static NOINLINE void handler(int unused)
{
	ALLOCATE();
}

/*
 * Signals land inside the tracer's hooks. glibc's own malloc bears that here, since both sizes
 * are served from separate lists of the thread's cache.
 */
static NOINLINE void signal_storm(void)
{
	ALLOCATE();
	signal(SIGALRM, handler);
	for (bool armed = false; __atomic_load_n(&calls, __ATOMIC_RELAXED) < 2000; armed = true) {
		void *block = malloc(48);
		KEEP(block);
		free(block);
		if (!armed)
			setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	}
	signal(SIGALRM, SIG_IGN);
}

static void *load_and_unload(void *unused)
{
	while (!done) {
		void *library = dlopen("libm.so.6", RTLD_NOW);
		CHECK(library && dlclose(library) == 0);
	}
	return NULL;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	ALLOCATE();
	return 0;
}

static NOINLINE void loader_callback(void)
{
	pthread_t loader;
	CHECK(pthread_create(&loader, NULL, load_and_unload, NULL) == 0);
	for (int i = 0; i < 10 * ROUNDS; i++) {
		dl_iterate_phdr(visit_module, NULL);
		usleep(100);
	}
	done = true;
	pthread_join(loader, NULL);
}

static NOINLINE void *beside_loader_lock(void *unused)
{
	ALLOCATE();
	return NULL;
}

static int wait_for_thread(struct dl_phdr_info *module, size_t size, void *unused)
{
	in_thread(beside_loader_lock);
	return 1;
}

/* A tracer that takes the loader's lock for a new address deadlocks. */
static NOINLINE void loader_locked(void)
{
	dl_iterate_phdr(wait_for_thread, NULL);
}

static pthread_key_t key;

/* Sets the key again, so that it runs in every round of destructors, the last included. */
static NOINLINE void key_destructor(void *block)
{
	free(block);
	ALLOCATE();
	pthread_setspecific(key, malloc(1));
}

static void *set_key(void *unused)
{
	pthread_setspecific(key, malloc(1));
	return NULL;
}

static NOINLINE void thread_destructor(void)
{
	CHECK(pthread_key_create(&key, key_destructor) == 0);
	for (int i = 0; i < ROUNDS; i++)
		in_thread(set_key);
}

/* Enough calls to fill any buffer, since waiting for room is where a tracer would be cancelled. */
static NOINLINE void *while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	for (int i = 0; i < 500000; i++)
		ALLOCATE();
	done = true;
	pthread_testcancel();
	abort();
}

static NOINLINE void cancellation(void)
{
	in_thread(while_cancelled);
	CHECK(done);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(signal_storm),	     SCENARIO(loader_callback), SCENARIO(loader_locked),
		SCENARIO(thread_destructor), SCENARIO(cancellation),	{ NULL, NULL },
	};
	CHECK(argc == 2);
	find_scenario(scenarios, argv[1])->run();
	printf("%lu\n", calls);
	return 0;
}
