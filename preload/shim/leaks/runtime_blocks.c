#include "preload/shim/leaks/runtime_blocks.h"

#include <stdio_ext.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/leaks/disposable_child.h"
#include "preload/shim/patch/got.h"
#include "preload/shim/record/record.h"

#define CXX_FREERES "_ZN9__gnu_cxx9__freeresEv"

enum {
	MAX_BLOCKS = 32 << 10,
	POOL_SEARCH_BYTES = 4 << 20,
	/* On 64-bit machines, up to GCC 12 and from GCC 13. */
	OLD_POOL_BYTES = 72704,
	NEW_POOL_BYTES = 73728,
};

extern FILE *_IO_list_all;
void __libc_freeres(void);

struct runtime_blocks {
	size_t count;
	const void *items[MAX_BLOCKS];
};

/* The end of libstdc++'s `emergency_pool`. */
struct exception_pool {
	uintptr_t first_free;
	uintptr_t arena;
	size_t arena_size;
};

static struct runtime_blocks *found; /* Set only in the child. */

/* Stands in for free, so the allocator's locks, which another thread may hold, are not needed. */
static void list_block(void *block)
{
	if (block && found->count < MAX_BLOCKS)
		found->items[found->count++] = block;
}

/* Needed if the program has a free of its own, so that the module's calls miss our hook. */
static void redirect_free(const struct ht_image *image)
{
	const struct ht_redirection redirection = { "free", NULL, list_block };
	ht_got_redirect(image, (struct ht_redirections){ &redirection, 1 });
}

/*
 * A libstdc++ that is linked statically exports nothing, and may be stripped or have lost its
 * __freeres to the linker. Its pool is known by its contents. The library is linked last, so its
 * variables are near the end of the module's zero-filled data.
 */
static void search_for_pool(struct ht_segment segment)
{
	uintptr_t end = (segment.start + segment.size) & -sizeof(uintptr_t);
	uintptr_t at = end - (MIN(segment.size - segment.file_size, POOL_SEARCH_BYTES) &
			      -sizeof(uintptr_t));
	for (; at + sizeof(struct exception_pool) <= end; at += sizeof(uintptr_t)) {
		const struct exception_pool *pool = (const void *)at;
		if ((pool->arena_size == OLD_POOL_BYTES || pool->arena_size == NEW_POOL_BYTES) &&
		    pool->arena && pool->first_free - pool->arena < pool->arena_size)
			list_block((void *)pool->arena);
	}
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)size, (void)unused;
	struct ht_image image = ht_image_of(module);
	void (*freeres)(void) = ht_image_export(&image, CXX_FREERES);
	if (freeres || ht_image_is_c_library(&image))
		redirect_free(&image);
	if (freeres) {
		freeres();
		return 0;
	}
	for (size_t i = 0; i < ht_segment_count(module); i++) {
		struct ht_segment segment = ht_segment_at(module, i);
		if (segment.type == PT_LOAD && (segment.flags & PF_W) && !ht_image_is_shim(&image))
			search_for_pool(segment);
	}
	return 0;
}

static void list_blocks(void *shared)
{
	found = shared;
	ht_real.free = list_block;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 });
	dl_iterate_phdr(visit_module, NULL);
	/* __libc_freeres flushes, and a stream from fopencookie needs no descriptor for that. */
	for (FILE *stream = _IO_list_all; stream; stream = stream->_chain) {
		__fpurge(stream);
		__fsetlocking(stream, FSETLOCKING_BYCALLER); /* Another thread may be reading it. */
	}
	__libc_freeres();
}

static void release_blocks(const void *shared)
{
	const struct runtime_blocks *blocks = shared;
	for (size_t i = 0; i < MIN(blocks->count, MAX_BLOCKS); i++)
		ht_on_runtime_release(blocks->items[i]);
}

void ht_release_runtime_blocks(void)
{
	static _Atomic int32_t done_by;
	if (ht_session_release_mode() != HT_MODE_OFF &&
	    atomic_exchange(&done_by, ht_session.pid) != ht_session.pid)
		ht_run_disposable_child(list_blocks, release_blocks, sizeof(struct runtime_blocks));
}
