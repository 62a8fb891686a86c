#include "analyzer/base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

enum {
	MAPPED_BYTES = 128 << 10
};

void ht_out_of_memory(void)
{
	fputs("heaptrace-analyze: out of memory; raise the limit or use a larger machine\n",
	      stderr);
	_exit(EXIT_FAILURE);
}

/*
 * By default glibc raises this limit, and then copies arrays as they grow and keeps the holes. Huge
 * pages are not asked for: they waste memory, and a virtual machine can be slow to supply them.
 */
void ht_tune_malloc(void)
{
	mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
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
