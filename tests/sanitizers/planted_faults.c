/*
 * Commits one fault that a sanitizer must catch. It is built like the writer and the analyzer, so
 * it shows whether their reports would be seen.
 * usage: planted_faults heap-overflow|signed-overflow|leak
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;
static volatile int number = INT_MAX;

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	block = malloc(8);
	if (strcmp(argv[1], "heap-overflow") == 0)
		block[8] = 1;
	if (strcmp(argv[1], "signed-overflow") == 0)
		number += 1;
	/* A stale copy of a pointer may hide one leak, but not all of these. */
	for (int i = 0; i < 100 && strcmp(argv[1], "leak") == 0; i++)
		block = malloc(8);
	free(block);
	return 0;
}
