/* Barriers that one thread runs on behalf of all others, so that their hooks need none. */
#pragma once

#include <linux/membarrier.h>
#include <sys/single_threaded.h>

#include "preload/shim/base/system.h"

#ifndef HT_REORDERS_LOADS
#ifdef __x86_64__
#define HT_REORDERS_LOADS 0
#else
#define HT_REORDERS_LOADS 1
#endif
#endif

/* As if every thread had run a full fence meanwhile. Returns false if the kernel refuses. */
static inline bool ht_barrier_on_all_cores(void)
{
	return ht_syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
	       ht_syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/*
 * Call after storing what a wrapper will read, and before storing the wrapper's address. Other
 * threads jump through that address with no acquire, and a jump does not keep later loads in order.
 */
static inline void ht_barrier_before_redirecting(void)
{
	atomic_thread_fence(memory_order_release);
	if (HT_REORDERS_LOADS && !__libc_single_threaded)
		ht_barrier_on_all_cores();
}
