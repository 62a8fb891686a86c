/*
 * Starts WAVES waves of THREADS threads that are all alive at once; each makes three calls. It
 * tests that thread buffers suffice and are reused, so it prints its peak resident set in KiB.
 * usage: thread_waves WAVES THREADS
 */
#include <pthread.h>
#include <string.h>

#define MARKED_SIZE 121
#include "tests/lib/check.h"

static pthread_barrier_t all_alive;

static void *worker(void *unused)
{
	void *block = marked_site();
	pthread_barrier_wait(&all_alive);
	free(marked_site());
	free(block);
	return marked_site();
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	int count = atoi(argv[2]);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small_stack;
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 256 << 10);
	pthread_barrier_init(&all_alive, NULL, count);
	for (int wave = atoi(argv[1]); wave > 0; wave--) {
		for (int i = 0; i < count; i++)
			CHECK(pthread_create(&threads[i], &small_stack, worker, NULL) == 0);
		for (int i = 0; i < count; i++) {
			void *block;
			CHECK(pthread_join(threads[i], &block) == 0);
			free(block);
		}
	}
	FILE *status = fopen("/proc/self/status", "r");
	CHECK(status);
	for (char line[256]; fgets(line, sizeof(line), status);)
		if (strncmp(line, "VmHWM:", 6) == 0)
			printf("%ld\n", atol(line + 6));
	return 0;
}
