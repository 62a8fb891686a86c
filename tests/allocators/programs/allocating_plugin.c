/*
 * Allocates through ALLOCATE and RELEASE, which -D names, so that it can exercise any allocator's
 * entry points: 100 blocks, of which 10 stay.
 */
#include "tests/lib/check.h"

void *ALLOCATE(size_t size);
void RELEASE(void *block);
void plugin_work(void);

NOINLINE void plugin_work(void)
{
	for (int i = 0; i < 100; i++) {
		void *block = ALLOCATE(1000);
		KEEP(block);
		if (i % 10)
			RELEASE(block);
	}
}
