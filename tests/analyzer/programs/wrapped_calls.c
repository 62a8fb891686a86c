/* Allocates through functions whose names tell nothing. Each `use_` function should be a site. */
#include <stdlib.h>

#define FUNCTION __attribute__((noinline, noipa))

static void *volatile escaped;

/* A wrapper, with a helper of its own. */
FUNCTION void *inner(size_t size)
{
	return escaped = malloc(size);
}

FUNCTION void *obtain(size_t size)
{
	return escaped = inner(size);
}

/* A pool, whose blocks have one size whatever its callers ask for. */
FUNCTION void *carve(size_t size)
{
	static char *slab;
	static size_t left;
	if (size > left)
		slab = malloc(left = 16384);
	left -= size;
	return escaped = slab + left;
}

/* These two have many callers, but choose the size themselves. */
FUNCTION void *use_constructor(void)
{
	return escaped = malloc(48);
}

FUNCTION void *use_data(void)
{
	static unsigned state = 1;
	return escaped = malloc(1 + rand_r(&state) % 500);
}

#define USER(name, size)                             \
	FUNCTION void use_##name(void)               \
	{                                            \
		for (int i = 0; i < 1000; i++) {     \
			escaped = obtain(size);      \
			escaped = carve(size);       \
			escaped = use_constructor(); \
			escaped = use_data();        \
		}                                    \
	}
USER(a, 24)
USER(b, 100)
USER(c, 200)
USER(d, 333)
USER(e, 720)

int main(void)
{
	use_a();
	use_b();
	use_c();
	use_d();
	use_e();
	return 0;
}
