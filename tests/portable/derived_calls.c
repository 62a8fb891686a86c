/* Passes blocks from malloc to each function that the shim defines in terms of realloc and free. */
#include <dlfcn.h>

#define MARKED_SIZE 100
#include "tests/lib/check.h"

int main(void)
{
	void (*sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
	void (*aligned_sized)(void *, size_t, size_t) = dlsym(RTLD_DEFAULT, "free_aligned_sized");
	CHECK(sized && aligned_sized);
	sized(marked_site(), MARKED_SIZE);
	aligned_sized(marked_site(), 1, MARKED_SIZE);
	void *block = reallocarray(marked_site(), 100, 100);
	CHECK(block);
	free(block);
	return 0;
}
