/*
 * With -DLIBRARY, a stand-in for a mimalloc that is newer than Debian's. Otherwise its user:
 * plugin_work() makes 3,000 calls and leaks nothing. -DUNKNOWN adds functions that no mimalloc has.
 */
#include "tests/lib/check.h"

void *mi_malloc(size_t size);
void *mi_wmalloc_small(size_t words);
void *mi_theap_zalloc_aligned(void *heap, size_t size, size_t alignment);
void mi_free(void *block);
void mi_free_small_nonnull(void *block);
void *mi_malloc_tagged(size_t size);
void mi_free_tagged(void *block);

#define QUERIES(X)                   \
	X(mi_option_set_alloc_limit) \
	X(mi_stats_get_free_count)   \
	X(mi_allocated_size)         \
	X(mi_malloc_good_size)       \
	X(mi_register_deferred_free) X(mi_heap_new_qsbr) X(mi_version) X(mi_theap_delete)

#ifdef LIBRARY
void *__libc_malloc(size_t size);
void __libc_free(void *block);

#define DEFINE(name)    \
	void name(void) \
	{               \
	}
QUERIES(DEFINE)

void *mi_malloc(size_t size)
{
	return __libc_malloc(size);
}

void *mi_wmalloc_small(size_t words)
{
	return mi_malloc(words * sizeof(size_t));
}

void *mi_theap_zalloc_aligned(void *heap, size_t size, size_t alignment)
{
	return mi_malloc(size);
}

void *mi_malloc_tagged(size_t size)
{
	return mi_malloc(size);
}

void mi_free(void *block)
{
	__libc_free(block);
}

void mi_free_small_nonnull(void *block)
{
	mi_free(block);
}

void mi_free_tagged(void *block)
{
	mi_free(block);
}
#else
#define CALL(name)       \
	void name(void); \
	name();

NOINLINE void plugin_work(void)
{
	QUERIES(CALL)
	for (int i = 0; i < 1000; i++) {
		mi_free_small_nonnull(mi_malloc(100));
		mi_free(mi_theap_zalloc_aligned(NULL, 100, 32));
		mi_free(mi_wmalloc_small(3));
	}
#ifdef UNKNOWN
	mi_free_tagged(mi_malloc_tagged(1));
#endif
}

int main(void)
{
	plugin_work();
	return 0;
}
#endif
