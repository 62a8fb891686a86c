/*
 * Commits one fault that a sanitizer must catch. It is built like the writer and the analyzer, so
 * it shows whether their reports would be seen.
 * usage: planted_faults heap-overflow|signed-overflow|leak|race
 */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;
static volatile int number = INT_MAX;

static void *change_number(void *unused)
{
	number -= 1;
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	block = malloc(8);
	if (strcmp(argv[1], "heap-overflow") == 0)
		block[8] = 1;
	if (strcmp(argv[1], "signed-overflow") == 0)
		number += 1;
	pthread_t thread;
	if (strcmp(argv[1], "race") == 0 &&
	    pthread_create(&thread, NULL, change_number, NULL) == 0) {
		change_number(NULL);
		pthread_join(thread, NULL);
	}
	/* A stale copy of a pointer may hide one leak, but not all of these. */
	for (int i = 0; i < 100 && strcmp(argv[1], "leak") == 0; i++)
		block = malloc(8);
	free(block);
	return 0;
}
