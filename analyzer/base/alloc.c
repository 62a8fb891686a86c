#include "analyzer/base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define LARGE_BYTES (2 * HUGE_PAGE_BYTES)
#define MAPPED_BYTES (128 << 10)
#define MALLOC_HEADER_BYTES 64 /* At most. */

void ht_out_of_memory(void)
{
	fputs("heaptrace-analyze: out of memory; raise the limit or use a larger machine\n",
	      stderr);
	_exit(EXIT_FAILURE);
}

/* With millions of stacks, page faults and TLB misses dominate, so a large array asks for huge
 * pages. */
static void ask_for_huge_pages(char *memory)
{
	size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
	madvise(memory - into_page, into_page + malloc_usable_size(memory), MADV_HUGEPAGE);
}

/* By default glibc raises this, and then copies arrays as they grow and keeps the holes. */
void ht_tune_malloc(void)
{
	mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
}

void *ht_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);
	ht_must(memory);
	if (count * size >= LARGE_BYTES)
		ask_for_huge_pages(memory);
	return memory;
}

/* The kernel aligns a mapping for huge pages only if its size is a multiple of theirs. */
void ht_grow(void *items_pointer, size_t *capacity, size_t item_size)
{
	size_t bytes = *capacity * item_size, wanted = *capacity + 1;
	/* Arrays of small items stay small enough for the waste in a huge page to matter. */
	bool is_large =
		bytes >= (item_size >= sizeof(uint64_t) ? HUGE_PAGE_BYTES / 4 : LARGE_BYTES);
	if (is_large)
		wanted = (roundup(bytes + bytes / 2 + HUGE_PAGE_BYTES / 4, HUGE_PAGE_BYTES) -
			  MALLOC_HEADER_BYTES) /
			 item_size;
	ht_must(ht_array_grow(items_pointer, capacity, wanted, item_size));
	if (!is_large)
		return;
	char *items;
	memcpy(&items, items_pointer, sizeof(items));
	ask_for_huge_pages(items);
}

void ht_extend_to(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
		  size_t item_size)
{
	while (*capacity < wanted)
		ht_grow(items_pointer, capacity, item_size);
	char *items;
	memcpy(&items, items_pointer, sizeof(items));
	memset(items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
}

char *ht_copy_string(const char *string)
{
	char *copy = strdup(string);
	ht_must(copy);
	return copy;
}

const char *ht_text_string(const struct ht_text *text)
{
	ht_must(!text->failed);
	return text->length ? text->bytes : "";
}
