/*
 * Touches 100 MB, runs threads, and makes a child in each way that there is. Each thread and child
 * calls marked_site 1,000 times, and the main thread does so once before each child.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MARKED_SIZE 100
#include "tests/lib/check.h"

enum {
	LARGE_BYTES = 100 << 20,
	STACK_BYTES = 64 << 10
};

static int work(void *unused)
{
	for (int i = 0; i < 1000; i++)
		free(marked_site());
	return 0;
}

static void *work_in_thread(void *unused)
{
	char used[STACK_BYTES];
	KEEP(memset(used, 1, sizeof(used)));
	work(NULL);
	return NULL;
}

static pid_t by_syscall(void)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static pid_t by_clone(void)
{
	static _Alignas(16) char stack[4 * STACK_BYTES];
	return clone(work, stack + sizeof(stack), SIGCHLD, NULL);
}

/* No hook sees this one. */
static pid_t by_instruction(void)
{
#ifdef __x86_64__
	long result = SYS_fork;
	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
	return result;
#else
	return by_syscall();
#endif
}

/* It shares the parent's memory, and must not be taken for a fork's child. */
static pid_t by_vfork(void)
{
	pid_t child = vfork();
	if (child == 0)
		_exit(0);
	return child;
}

int main(void)
{
	char *large = malloc(LARGE_BYTES);
	KEEP(memset(large, 1, LARGE_BYTES));
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&threads[i], NULL, work_in_thread, NULL) == 0);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	free(large);

	pid_t (*const ways[])(void) = { fork, by_syscall, by_clone, by_instruction, by_vfork };
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		free(marked_site());
		int status;
		pid_t child = ways[i]();
		if (child == 0)
			_exit(work(NULL));
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
	puts("result");
}
