/*
 * Is inside setgid while heaptrace attaches. glibc then holds a lock until every thread has handled
 * a signal, so a careless injected call deadlocks. beside_setgid needs -DOWN_MALLOC.
 * usage: concurrent_setgid SCENARIO
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "tests/attach/handshake.h"

/* With this signal, glibc has every thread repeat a change of user or group. */
#define SETXID_BIT ((uint64_t)1 << 32)

static void hold_up_setgid(int number)
{
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ SETXID_BIT }, NULL, sizeof(uint64_t));
	set(number);
	hear();
}

static void *enter_handler(void *unused)
{
	signal(SIGUSR1, hold_up_setgid);
	raise(SIGUSR1);
	return unused;
}

/* Stays inside setgid until the first letter comes. */
static void in_setgid(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, enter_handler, NULL) == 0);
	await_set();
	say('r');
	CHECK(setgid(getgid()) == 0 && pthread_join(thread, NULL) == 0);
	hear();
}

#ifdef OWN_MALLOC
static sem_t request;
static atomic_bool is_changing;
static atomic_int changes;
static _Thread_local bool is_watched;

static void *change_group(void *unused)
{
	for (; sem_wait(&request) == 0; is_changing = false) {
		CHECK(setgid(getgid()) == 0);
		changes++;
	}
	return unused;
}

/* Whenever the loader allocates for heaptrace, another thread is in the middle of setgid. */
void *malloc(size_t size)
{
	extern void *__libc_malloc(size_t);
	if (is_watched && !atomic_exchange(&is_changing, true))
		sem_post(&request);
	for (uint64_t pending = 0; is_watched && is_changing && !(pending & SETXID_BIT);) {
		sched_yield();
		syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	}
	return __libc_malloc(size);
}

static void beside_setgid(void)
{
	pthread_t thread;
	sem_init(&request, 0, 0);
	CHECK(pthread_create(&thread, NULL, change_group, NULL) == 0);
	is_watched = true;
	echo_to_end();
	is_watched = false;
	while (is_changing)
		sched_yield();
	CHECK(changes);
}
#endif

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(in_setgid),
#ifdef OWN_MALLOC
		SCENARIO(beside_setgid),
#endif
		{ NULL, NULL },
	};
	CHECK(argc == 2);
	return run_attachable(find_scenario(scenarios, argv[1])->run);
}
