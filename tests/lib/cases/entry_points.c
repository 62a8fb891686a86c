// build: gcc $FLAGS -fno-builtin "$SOURCE" -o entry_points
// expect: 90 calls of 8192 bytes in marked_site

/*
 * Ten calls through each of nine allocation functions, all for 8192 bytes. Half the blocks are
 * released with free and half with realloc(p, 0), which frees in glibc; none is live at exit.
 */
#include <malloc.h>

#include "tests/lib/check.h"

__attribute__((noinline)) void *marked_site(int kind)
{
	void *p = NULL;
	switch (kind) {
	case 0:
		p = malloc(8192);
		break;
	case 1:
		p = calloc(128, 64);
		break;
	case 2:
		p = realloc(NULL, 8192);
		break;
	case 3:
		p = reallocarray(NULL, 128, 64);
		break;
	case 4:
		CHECK(posix_memalign(&p, 256, 8192) == 0);
		break;
	case 5:
		p = aligned_alloc(256, 8192);
		break;
	case 6:
		p = memalign(256, 8192);
		break;
	case 7:
		p = valloc(8192);
		break;
	case 8:
		p = pvalloc(8192);
		break;
	}
	__asm__ volatile("" : : "r"(p) : "memory");
	return p;
}

int main(void)
{
	for (int i = 0; i < 90; i++) {
		void *p = marked_site(i / 10);
		CHECK(p && malloc_usable_size(p) >= 8192);
		if (i & 1)
			free(p);
		else
			CHECK(realloc(p, 0) == NULL);
	}
	puts("ok");
	return 0;
}
