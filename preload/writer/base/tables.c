#include "preload/writer/base/tables.h"

#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "preload/writer/base/failure.h"

enum {
	HUGE_PAGE = 2 << 20,
	FIRST_TABLE_BYTES = 1 << 20
};

static bool is_kept_from_children;

void ht_keep_tables_from_children(void)
{
	is_kept_from_children = true;
}

void *ht_allocate_table(size_t size)
{
	void *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ht_check_memory(table != MAP_FAILED);
	if (is_kept_from_children)
		madvise(table, size, MADV_DONTFORK);
#ifdef __SANITIZE_ADDRESS__
	__lsan_register_root_region(table, size); /* Some tables point into the heap. */
#endif
	return table;
}

/* size is a multiple of the huge page. */
static char *allocate_aligned(size_t size)
{
	char *mapping = ht_allocate_table(size + HUGE_PAGE);
	size_t skipped = -(uintptr_t)mapping % HUGE_PAGE;
	if (skipped)
		munmap(mapping, skipped);
	munmap(mapping + skipped + size, HUGE_PAGE - skipped);
	return mapping + skipped;
}

void *ht_allocate_hot_table(size_t size)
{
	size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
	void *table = allocate_aligned(size);
	madvise(table, size, MADV_HUGEPAGE);
	return table;
}

void ht_prefer_huge_pages(void *memory, size_t size)
{
	size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
	if (size >= skipped + HUGE_PAGE)
		madvise((char *)memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE,
			MADV_HUGEPAGE);
}

void *ht_calloc_large(size_t count, size_t size)
{
	void *memory = calloc(count, size);
	if (memory)
		ht_prefer_huge_pages(memory, count * size);
	return memory;
}

/* The mapping's size is not stored: it is the capacity's, rounded up to whole megabytes. */
static size_t mapped_bytes(size_t capacity, size_t item_size)
{
	return (capacity + 1) * item_size / FIRST_TABLE_BYTES * FIRST_TABLE_BYTES;
}

void ht_free_table(void *items, size_t capacity, size_t item_size)
{
	if (items)
		munmap(items, mapped_bytes(capacity, item_size));
}

void *ht_grow_table(void *items, size_t *capacity, size_t item_size)
{
	size_t size = mapped_bytes(*capacity, item_size);
	size_t grown = size ? 2 * size : FIRST_TABLE_BYTES;
	*capacity = grown / item_size;
	if (!size)
		return ht_allocate_table(grown);
	/* Moving between aligned addresses keeps huge pages whole, and copies nothing. */
	items = mremap(items, size, grown, MREMAP_MAYMOVE | MREMAP_FIXED, allocate_aligned(grown));
	ht_check_memory(items != MAP_FAILED);
	madvise(items, grown, MADV_HUGEPAGE);
	return items;
}
