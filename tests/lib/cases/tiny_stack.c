// build: gcc $FLAGS -pthread -Wl,-z,now "$SOURCE" -o tiny_stack
// expect: 100 calls of 107 bytes in marked_site

/*
 * A thread with the minimum stack size allocates with only 2048 bytes of it left (argv[1] changes
 * that figure). Plain glibc malloc fits; a tracer that unwinds on the caller's stack may not.
 */
#include <alloca.h>
#include <limits.h>
#include <pthread.h>

#define MARKED_SIZE 107
#include "tests/lib/check.h"

static size_t headroom = 2048;

static void *worker(void *arg)
{
	pthread_attr_t attr;
	void *low;
	size_t size;
	CHECK(pthread_getattr_np(pthread_self(), &attr) == 0);
	CHECK(pthread_attr_getstack(&attr, &low, &size) == 0);
	pthread_attr_destroy(&attr);
	size_t left = (size_t)((char *)__builtin_frame_address(0) - (char *)low);
	CHECK(left > headroom);
	char *filler = alloca(left - headroom);
	__asm__ volatile("" : : "r"(filler) : "memory");
	for (int i = 0; i < 100; i++)
		free(marked_site());
	return arg;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		headroom = strtoul(argv[1], NULL, 0);
	pthread_attr_t attr;
	pthread_t t;
	pthread_attr_init(&attr);
	CHECK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN) == 0);
	CHECK(pthread_create(&t, &attr, worker, NULL) == 0);
	pthread_join(t, NULL);
	CHECK(calls == 100);
	puts("ok");
	return 0;
}
