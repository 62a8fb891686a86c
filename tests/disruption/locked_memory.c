/*
 * locked_memory FLAGS KILOBYTES: maps that much, calls mlockall(FLAGS), starts threads and a child,
 * and then maps until the limit stops it. It prints what the kernel has allowed.
 */
#define MARKED_SIZE 77
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../lib/check.h"

enum {
	THREADS = 8,
	STEP = 16 << 10
};

static pthread_barrier_t all_started;

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The kernel refuses to invalidate a locked page. */
static int is_locked(void *page)
{
	return msync(page, 1, MS_INVALIDATE | MS_ASYNC) != 0 && errno == EBUSY;
}

static void *allocate(void *unused)
{
	for (int i = 0; i < 1000; i++)
		free(marked_site());
	pthread_barrier_wait(&all_started);
	return unused;
}

static void run_threads(void)
{
	pthread_attr_t attributes;
	pthread_t threads[THREADS];
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_barrier_init(&all_started, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], &attributes, allocate, NULL) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	void *old = map((size_t)atoi(argv[2]) << 10);
	int result = mlockall(atoi(argv[1]));
	void *stack = (void *)((size_t)&result & -(size_t)getpagesize());
	printf("result %d old %d stack %d new %d\n", result, is_locked(old), is_locked(stack),
	       is_locked(map(1)));
	fflush(stdout);
	run_threads();

	int status;
	if (fork() == 0)
		_exit(syscall(SYS_mlockall, atoi(argv[1])) != result);
	CHECK(wait(&status) > 0 && status == 0);

	int kilobytes = 0;
	while (kilobytes < 16 << 10 && map(STEP) != MAP_FAILED)
		kilobytes += STEP >> 10;
	printf("%d\n", kilobytes);
}
