#include "preload/shim/hooks/api.h"

#define HEAPTRACE_TYPES_ONLY_
#include "include/heaptrace.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/leaks/scanning.h"
#include "preload/shim/record/findings.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/record/pausing.h"
#include "preload/shim/record/record.h"

void heaptrack_malloc(const void *block, size_t size);
void heaptrack_realloc(const void *old, size_t size, const void *block);
void heaptrack_free(const void *block);

static _Atomic bool has_pools;

/*
 * A pool's first block shares its address with the pool, so the top bit is set to tell them apart.
 */
static const void *pool_key(const void *block)
{
	return block && !ht_settings.libc_only && !ht_self.in_shim
		       ? (const void *)((uintptr_t)block | ~(UINTPTR_MAX >> 1))
		       : NULL;
}

static HT_INLINE void report(const void *block, size_t size, ht_caller caller)
{
	const void *key = pool_key(block);
	if (ht_unlikely(!has_pools) && key && ht_is_traced()) {
		has_pools = true;
		ht_name_allocator("the program's pools");
	}
	ht_on_alloc(key, size, caller);
}

HT_EXPORT void heaptrack_malloc(const void *block, size_t size)
{
	report(block, size, HT_CALLER());
}

HT_EXPORT void heaptrack_realloc(const void *old, size_t size, const void *block)
{
	if (block || !size)
		ht_on_release(pool_key(old));
	report(block, size, HT_CALLER());
}

HT_EXPORT void heaptrack_free(const void *block)
{
	ht_on_release(pool_key(block));
}

static void pause_recording(void)
{
	ht_set_paused(true);
}

static void resume_recording(void)
{
	ht_set_paused(false);
}

void ht_api_reset(void)
{
	has_pools = false;
	ht_set_paused(false);
}

static long scan(void)
{
	long bytes = ht_request_scan(false, 1);
	__asm__ volatile(""); /* A tail call would give up the frame that is to be skipped. */
	return bytes;
}

/*
 * A module that uses heaptrace.h calls us through pointers of its own, which start as null. Each
 * source file that includes the header leaves ELF notes, holding the distances to those pointers.
 */
static void set_pointer(const struct ht_image *image, uint32_t note_type, const void *value)
{
	struct ht_elf_note_cursor cursor = { 0 };
	const int32_t *distance;
	for (size_t size; (distance = ht_next_elf_note(&image->info, &cursor, HEAPTRACE_NOTE_NAME_,
						       note_type, &size));) {
		if (size != sizeof(*distance))
			continue;
		const void **pointer = (void *)((intptr_t)distance + *distance);
		if (ht_image_holds(image, pointer, sizeof(*pointer), PF_W))
			__atomic_store_n(pointer, value, __ATOMIC_RELEASE);
	}
}

void ht_api_connect(const struct ht_image *image)
{
	static const struct heaptrace_tracer_ tracer = {
		heaptrack_malloc, heaptrack_realloc, heaptrack_free,
		pause_recording,  resume_recording,  ht_record_mark,
	};
	set_pointer(image, HEAPTRACE_NOTE_TYPE_, &tracer);
	set_pointer(image, HEAPTRACE_SCANNER_NOTE_TYPE_, (const void *)scan);
}
