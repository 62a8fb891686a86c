/*
 * Eight threads allocate until they are killed. Each counts its finished allocations in FILE, as a
 * 64-bit number, so that a test can tell whether the recording lost any.
 * usage: allocate_until_killed FILE
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#define MARKED_SIZE 120
#include "tests/lib/check.h"

enum {
	THREADS = 8
};

static void *worker(void *argument)
{
	volatile uint64_t *finished = argument;
	for (;;) {
		void *block = marked_site();
		++*finished;
		free(block);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	size_t size = THREADS * sizeof(uint64_t);
	int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	CHECK(fd >= 0 && ftruncate(fd, size) == 0);
	uint64_t *counts = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(counts != MAP_FAILED && write(STDOUT_FILENO, "\n", 1) == 1);
	alarm(60);
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, worker, &counts[i]) == 0);
	}
	for (;;)
		pause();
}
