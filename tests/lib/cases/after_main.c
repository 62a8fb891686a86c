// build: gcc $FLAGS -fPIC -shared -DLIB "$SOURCE" -o libafter_main.so
// build: gcc $FLAGS "$SOURCE" -o after_main -L. -lafter_main -Wl,-rpath,'$ORIGIN'
// expect: 50 calls of 118 bytes in marked_site

/*
 * A linked library keeps 30 blocks until its destructor, which runs after a preloaded library's
 * own. There it frees them and makes 20 more calls. A tracer that stops at its own exit hook
 * reports 30 false leaks and misses 20 calls.
 */
#ifdef LIB
#define MARKED_SIZE 118
#endif
#include "tests/lib/check.h"

#ifdef LIB
static void *kept[30];

void fill(void)
{
	for (int i = 0; i < 30; i++)
		kept[i] = marked_site();
}

__attribute__((destructor)) static void drain(void)
{
	for (int i = 0; i < 30; i++)
		free(kept[i]);
	for (int i = 0; i < 20; i++)
		free(marked_site());
	CHECK(calls == 50 && write(1, "ok\n", 3) == 3);
}
#else
void fill(void);

int main(void)
{
	fill();
	return 0;
}
#endif
