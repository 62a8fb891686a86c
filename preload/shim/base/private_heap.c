#include "preload/shim/base/private_heap.h"

#include <string.h>

#include "preload/shim/base/state.h"

enum {
	SMALLEST_CLASS = 5,
	CLASSES = 20
};

/* Precedes each block. With it, a block takes 2^size_class bytes. */
struct private_header {
	_Alignas(16) unsigned size_class;
	struct private_header *next_free;
};

_Alignas(16) char ht_private_heap[HT_PRIVATE_HEAP_BYTES];
static size_t used;
static struct private_header *free_lists[CLASSES];

static size_t class_capacity(unsigned size_class)
{
	return ((size_t)1 << size_class) - sizeof(struct private_header);
}

void *ht_private_alloc(size_t size)
{
	unsigned size_class = SMALLEST_CLASS;
	while (class_capacity(size_class) < size)
		if (++size_class == CLASSES)
			return NULL;
	size_t bytes = (size_t)1 << size_class;

	ht_lock(&ht_process.private_heap_lock);
	struct private_header *header = free_lists[size_class];
	if (header) {
		free_lists[size_class] = header->next_free;
	} else if (bytes <= sizeof(ht_private_heap) - used) {
		header = (struct private_header *)(void *)(ht_private_heap + used);
		header->size_class = size_class;
		used += bytes;
	}
	ht_unlock(&ht_process.private_heap_lock);
	return header ? memset(header + 1, 0, size) : NULL;
}

static size_t usable_size(const void *block)
{
	return class_capacity(((const struct private_header *)block - 1)->size_class);
}

void *ht_private_realloc(void *block, size_t size)
{
	if (block && size <= usable_size(block))
		return block;
	void *grown = ht_private_alloc(size);
	if (grown && block) {
		memcpy(grown, block, usable_size(block));
		ht_private_free(block);
	}
	return grown;
}

void ht_private_free(void *block)
{
	if (!block)
		return;
	struct private_header *header = (struct private_header *)block - 1;
	ht_lock(&ht_process.private_heap_lock);
	header->next_free = free_lists[header->size_class];
	/* A forked child does not inherit the lock, so the list must be whole at every instant. */
	atomic_thread_fence(memory_order_release);
	free_lists[header->size_class] = header;
	ht_unlock(&ht_process.private_heap_lock);
}
