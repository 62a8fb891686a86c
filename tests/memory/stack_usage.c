/*
 * Starts threads that use known amounts of their stacks, and name themselves and each other, for
 * tests of the table of threads.
 * usage: stack_usage SCENARIO [PARAMETER]
 */
#include <alloca.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>

#include "tests/memory/scenario.h"

static sem_t done;

static NOINLINE void use_stack(size_t bytes)
{
	touch(alloca(bytes), bytes);
}

static void *deep(void *unused)
{
	pthread_setname_np(pthread_self(), "deep");
	use_stack(3 * MIB);
	return unused;
}

static void *shallow(void *name)
{
	prctl(PR_SET_NAME, name);
	use_stack(2000);
	return NULL;
}

static void *stay(void *bytes)
{
	use_stack((size_t)bytes);
	sem_post(&done);
	pause();
	return NULL;
}

static void *stay_renamed(void *bytes)
{
	syscall(SYS_prctl, PR_SET_NAME, "unhooked");
	return stay(bytes);
}

static NOINLINE void reuse(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 * MIB);
	pthread_attr_setguardsize(&attributes, 0);
	touch(map_anonymous(16 * MIB, PROT_READ | PROT_WRITE), 16 * MIB);
	pthread_join(spawn(deep, NULL, &attributes), NULL);
	touch(map_anonymous(16 * MIB, PROT_READ | PROT_WRITE), 16 * MIB);
	pthread_join(spawn(shallow, "shallow", &attributes), NULL);

	pthread_attr_setstack(&attributes, touch(malloc(MIB), MIB), MIB);
	pthread_join(spawn(shallow, "supplied", &attributes), NULL);
}

static void linger(void)
{
	sem_init(&done, 0, 0);
	pthread_setname_np(spawn(stay, (void *)(2 * MIB), NULL), "by another");
	spawn(stay_renamed, (void *)MIB, NULL);
	sem_wait(&done);
	sem_wait(&done);
	use_stack(4 * MIB);
	if (parameter)
		wait_for_test();
}

static void *deep_on_huge_pages(void *unused)
{
	madvise((void *)(((uintptr_t)&unused - 7 * MIB) & -PAGE), 7 * MIB, MADV_HUGEPAGE);
	return deep(unused);
}

static int run_c11(void *name)
{
	prctl(PR_SET_NAME, name);
	use_stack(MIB);
	return -7;
}

static NOINLINE void unusual(void)
{
	thrd_t thread;
	int result;
	REQUIRE(thrd_create(&thread, run_c11, "c11") == thrd_success);
	REQUIRE(thrd_join(thread, &result) == thrd_success && result == -7);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 40 * MIB);
	pthread_join(spawn(deep_on_huge_pages, NULL, &attributes), NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "reuse", reuse }, { "linger", linger }, { "unusual", unusual }, { 0 }
	};
	return argc < 2 || run_scenario(scenarios, argv);
}
