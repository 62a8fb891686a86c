#include "analyzer/base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_ARRAY_BYTES (4u << 20)

void ht_out_of_memory(void)
{
	fputs("heaptrace-analyze: out of memory; raise the limit or use a larger machine\n",
	      stderr);
	_exit(EXIT_FAILURE);
}

void *ht_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);
	ht_must(memory);
	return memory;
}

void ht_grow(void *items_pointer, size_t *capacity, size_t item_size)
{
	ht_must(ht_array_grow(items_pointer, capacity, *capacity + 1, item_size));
	if (*capacity * item_size < HUGE_ARRAY_BYTES)
		return;
	/* With millions of stacks, page faults and TLB misses dominate, so ask for huge pages. */
	char *items;
	memcpy(&items, items_pointer, sizeof(items));
	size_t into_page = (uintptr_t)items % (size_t)getpagesize();
	madvise(items - into_page, into_page + malloc_usable_size(items), MADV_HUGEPAGE);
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
