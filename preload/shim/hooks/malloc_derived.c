/*
 * Functions defined in terms of realloc and free. Like glibc's, they call the first definition of
 * those, so they stay right for a program that brings its own.
 */
#include <errno.h>

#include "preload/shim/base/state.h"
#include "preload/shim/patch/own_imports.h"

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

HT_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	size_t total;
	if (__builtin_mul_overflow(count, size, &total)) {
		errno = ENOMEM;
		return NULL;
	}
	ht_ensure_initialized();
	return ht_own_slots.realloc(block, total);
}

HT_EXPORT void free_sized(void *block, size_t size)
{
	(void)size;
	ht_ensure_initialized();
	ht_own_slots.free(block);
}

HT_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	(void)alignment, (void)size;
	ht_ensure_initialized();
	ht_own_slots.free(block);
}
