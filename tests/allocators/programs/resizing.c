/* Grows one block to 3,000 bytes. With -DRELEASE_STRANGER it also frees what it never allocated. */
#include "tests/lib/check.h"

int main(void)
{
	void *block = malloc(1000);
	for (size_t size = 2000; size <= 3000; size += 1000)
		CHECK(block = realloc(block, size));
#ifdef RELEASE_STRANGER
	char *volatile stranger = (char *)block + 16;
	free(stranger);
#endif
	free(block);
	return 0;
}
