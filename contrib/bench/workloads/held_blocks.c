/*
 * Holds many blocks at once, then frees them. They are chained, so that no table adds to the peak.
 * usage: held_blocks BLOCKS BYTES [IDLE_SECONDS]
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct chained_block {
	struct chained_block *next;
};

int main(int argc, char **argv)
{
	if (argc < 3 || atol(argv[2]) < (long)sizeof(struct chained_block)) {
		fputs("usage: held_blocks BLOCKS BYTES [IDLE_SECONDS]\n", stderr);
		return 2;
	}
	size_t bytes = (size_t)atol(argv[2]);
	struct chained_block *volatile newest = NULL;
	for (long left = atol(argv[1]); left > 0; left--) {
		struct chained_block *block = malloc(bytes);
		if (!block)
			abort();
		block->next = newest;
		newest = block;
	}
	if (argc > 3)
		sleep((unsigned)atoi(argv[3]));
	while (newest) {
		struct chained_block *next = newest->next;
		free(newest);
		newest = next;
	}
	return 0;
}
