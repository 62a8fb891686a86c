/*
 * A malloc that bumps a pointer, whose blocks heaptrace cannot see and must warn of. With -DFORWARD
 * it only wraps the next malloc, which deserves no warning.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef FORWARD
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

void *malloc(size_t size)
{
	return NEXT(malloc)(size);
}

void free(void *block)
{
	NEXT(free)(block);
}
#else
static char arena[200 << 20];
static size_t used;

void *memalign(size_t alignment, size_t size)
{
	uintptr_t start = ((uintptr_t)arena + used + sizeof(size) + alignment - 1) & -alignment;
	if (size > (uintptr_t)arena + sizeof(arena) - start)
		return NULL;
	used = start + size - (uintptr_t)arena;
	((size_t *)start)[-1] = size;
	return (void *)start;
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void free(void *block)
{
	(void)block;
}

void *calloc(size_t count, size_t size)
{
	size_t total;
	return __builtin_mul_overflow(count, size, &total) ? NULL : memalign(16, total);
}

void *realloc(void *old, size_t size)
{
	void *block = memalign(16, size);
	size_t old_size = old ? ((size_t *)old)[-1] : 0;
	return block && old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

void *valloc(size_t size)
{
	return memalign(4096, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}
#endif
