/*
 * Exits with many blocks of 100 bytes live. They form a tree with links in both directions, and
 * each also points to a random earlier one. One block in 1,000 is lost. usage: linked_blocks BLOCKS
 */
#include <stdio.h>
#include <stdlib.h>

enum {
	BLOCK_BYTES = 100,
	LOST_SHARE = 1000
};

struct linked_block {
	struct linked_block *parent;
	struct linked_block *children[2];
	struct linked_block *other;
};

struct linked_block *tree;

int main(int argc, char **argv)
{
	if (argc != 2 || atol(argv[1]) < 1) {
		fputs("usage: linked_blocks BLOCKS\n", stderr);
		return 2;
	}
	size_t count = (size_t)atol(argv[1]), kept = 0;
	struct linked_block **all = calloc(count, sizeof(*all));
	for (size_t i = 1; i <= count; i++) {
		struct linked_block *volatile block = calloc(1, BLOCK_BYTES);
		if (!all || !block)
			abort();
		if (i % LOST_SHARE == 0)
			continue;
		if (kept) {
			block->parent = all[(kept - 1) / 2];
			block->parent->children[kept % 2] = block;
			block->other = all[(size_t)random() % kept];
		}
		all[kept++] = block;
	}
	tree = all[0];
	free(all);
	return 0;
}
