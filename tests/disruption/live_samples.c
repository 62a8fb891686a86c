/* live_samples COUNT SIZE: keeps that many blocks live, untouched, and then calls churn(). */
#include "../lib/check.h"

NOINLINE void churn(void)
{
	static void *blocks[20000];
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		blocks[i] = malloc(16);
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(blocks[i]);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	for (int i = atoi(argv[1]); i > 0; i--) {
		void *block = malloc((size_t)atoi(argv[2]));
		CHECK(block);
		KEEP(block);
	}
	churn();
}
