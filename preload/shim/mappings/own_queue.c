#include "preload/shim/mappings/own_queue.h"

#include "preload/shim/base/own_memory.h"
#include "preload/shim/mappings/notes.h"
#include "preload/shim/transport/channel.h"

extern const char __ehdr_start[] HT_HIDDEN;
extern const char _end[] HT_HIDDEN;

/* If the queue is full the writer finds the mapping later, without knowing whose it is. */
static void enqueue(uintptr_t start, size_t size)
{
	struct ht_pages_control *pages = &ht_control->pages;
	uint32_t position = pages->own_claimed, used;
	do {
		if ((used = position - pages->own_taken) >= HT_OWN_QUEUE)
			return;
	} while (!atomic_compare_exchange_weak(&pages->own_claimed, &position, position + 1));
	struct ht_own_mapping *entry = &pages->own[position % HT_OWN_QUEUE];
	entry->size = size;
	entry->time = pages->calls_begun;
	entry->start = start;
	if (used == HT_OWN_QUEUE / 4)
		ht_wake_writer();
}

static void enqueue_if_recording(uintptr_t start, size_t size)
{
	if (ht_pages_are_recorded())
		enqueue(start, size);
}

void ht_own_queue_start(void)
{
	enqueue((uintptr_t)__ehdr_start, (size_t)(_end - __ehdr_start));
	ht_own_memory_visit(enqueue);
	ht_own_memory_listen(enqueue_if_recording);
}
