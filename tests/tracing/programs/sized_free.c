/*
 * Releases blocks with C23's free_sized and free_aligned_sized, and prints how many calls of
 * marked_site it made.
 */
#include <dlfcn.h>

#include "tests/tracing/programs/allocate.h"

/* These are newer than many C libraries, but the tracer has them. */
static NOINLINE void sized_free(void)
{
	void (*free_sized)(void *, size_t) = dlsym(RTLD_DEFAULT, "free_sized");
	void (*free_aligned_sized)(void *, size_t, size_t) =
		dlsym(RTLD_DEFAULT, "free_aligned_sized");
	CHECK(free_sized && free_aligned_sized);
	free_sized(marked_site(), MARKED_SIZE);
	free_aligned_sized(marked_site(), 1, MARKED_SIZE);
	KEEP(&calls);
}

int main(void)
{
	sized_free();
	printf("%lu\n", calls);
	return 0;
}
