/*
 * What the numbers mean by which jemalloc tells a hook the kind of an allocation. When pvalloc was
 * added, soon after 5.3.0, it took the number 6, and the later ones moved up:
 *
 *     number   before                 since
 *     6        mallocx(size, flags)   pvalloc(size)
 *     7        realloc(old, size)     mallocx(size, flags)
 *     8        rallocx(old, size)     realloc(old, size)
 *     9                               rallocx(old, size)
 *
 * So only 7 is in doubt, and neither the version nor any option dates that change. We cannot make a
 * call to find out: a stripped jemalloc has no symbols, and a call would initialize it before the
 * program has configured it. The program's own calls calibrate us instead, since their first
 * argument is nearly always either too large for a size or no possible address.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "preload/shim/base/system.h"

enum ht_jemalloc_alloc_kind {
	HT_JEMALLOC_MALLOC,
	HT_JEMALLOC_POSIX_MEMALIGN,
	HT_JEMALLOC_ALIGNED_ALLOC,
	HT_JEMALLOC_CALLOC,
	HT_JEMALLOC_MEMALIGN,
	HT_JEMALLOC_VALLOC,
	HT_JEMALLOC_SIZE_FIRST,
	HT_JEMALLOC_IN_DOUBT,
	HT_JEMALLOC_RESIZE,
	HT_JEMALLOC_LAST_RESIZE
};

struct ht_jemalloc_calibration {
	_Atomic unsigned kind; /* What 7 stands for; HT_JEMALLOC_IN_DOUBT until a call shows it. */
	unsigned guess;	       /* From the options that this jemalloc has. */
};

static inline struct ht_jemalloc_calibration ht_jemalloc_uncalibrated(bool has_pvalloc)
{
	return (struct ht_jemalloc_calibration){ HT_JEMALLOC_IN_DOUBT,
						 has_pvalloc ? HT_JEMALLOC_SIZE_FIRST
							     : HT_JEMALLOC_RESIZE };
}

/* What a call of the doubtful kind is, given its first argument and its result. */
static HT_INLINE unsigned ht_jemalloc_resolve_kind(struct ht_jemalloc_calibration *calibration,
						   uint64_t first, uint64_t block)
{
	const uint64_t lowest_address = 64 << 10, largest_size = (uint64_t)1 << 38;
	unsigned kind = atomic_load_explicit(&calibration->kind, memory_order_relaxed);
	if (ht_likely(kind != HT_JEMALLOC_IN_DOUBT))
		return kind;
	if (!first)
		return calibration->guess;
	if (first < lowest_address || first % sizeof(void *))
		kind = HT_JEMALLOC_SIZE_FIRST;
	else if (first >= largest_size && first >= block / 2)
		kind = HT_JEMALLOC_RESIZE;
	if (kind != HT_JEMALLOC_IN_DOUBT) {
		calibration->kind = kind;
		return kind;
	}
	/* Blocks lie this low only in the brk heap, and in a 32-bit process. */
	return block < largest_size ? calibration->guess : HT_JEMALLOC_SIZE_FIRST;
}
