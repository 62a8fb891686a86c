/* What every hook consults: the state of the process, and that of the calling thread. */
#pragma once

#include "preload/shim/base/arch.h"
#include "preload/shim/base/fork_watch.h"
#include "preload/shim/base/system.h"

/* What a hook does with a call. session.c derives it from the session's state. */
enum ht_mode {
	HT_MODE_UNINITIALIZED, /* Call ht_ensure_initialized() first. */
	HT_MODE_ALL,
	HT_MODE_SAMPLE,
	HT_MODE_ASK, /* Take the slow path, which may wait, and ask the session from there. */
	HT_MODE_OFF,
};

/*
 * This fills a page that is marked MADV_WIPEONFORK, so the kernel zeroes it in the child of any
 * kind of fork. The child of a raw clone, which runs no fork handlers, thus finds itself
 * uninitialized at its first hook, and no child inherits a lock that is held.
 *
 * The locks are listed in the order in which they may be taken. The loader's and the allocator's
 * own locks come between toggle_lock and start_lock.
 */
struct ht_process {
	_Alignas(HT_LARGEST_PAGE) _Atomic uint32_t alloc_mode;
	_Atomic uint32_t release_mode;
	_Atomic bool is_initialized;

	/* Apart from the modes, even where a cache line has 128 bytes. */
	_Alignas(128) _Atomic int32_t calls_in_progress; /* See ht_syscall6(). */
	_Atomic int32_t waits_in_progress; /* Likewise: sleeps, and spells with signals blocked. */

	_Alignas(128) struct ht_lock attach_lock; /* Serving a request of the launcher's. */
	struct ht_lock scan_lock;		  /* Asking for a scan for leaks. */
	struct ht_lock toggle_lock;		  /* Pausing or resuming by signal. */
	struct ht_lock start_lock;		  /* Initializing from inside a hook. */
	/* The modules, and the unwinder that reads them. Its holder may wait for the writer. */
	struct ht_lock modules_lock;
	struct ht_lock buffers_lock;  /* The lists of thread buffers, and adding rings. */
	struct ht_lock samples_lock;  /* Growing the set of sampled blocks. */
	struct ht_lock findings_lock; /* What has been said about allocators. */
	struct ht_lock private_heap_lock;
};

struct ht_thread_state {
	struct ht_buffer *buffer; /* NULL until the thread is announced. */
	bool in_shim;		  /* See ht_enter_shim(). */
	bool is_below_malloc; /* It is in a call that one of our standard hooks has forwarded. */
	bool exiting_process;
	bool has_distance; /* bytes_until_sample has been drawn. */
	bool is_borrowed;  /* The launcher has interrupted it, to make it call us. */
	uint32_t id;
	/* The thread is suspended in vfork, and its child has installed a seccomp filter. */
	volatile uint32_t is_confined_vfork_child;
	uint32_t last_hook_us; /* See fork_watch.h. */
	int64_t bytes_until_sample;
	uintptr_t last_sample; /* The block that the thread's previous call sampled, or 0. */
	uint64_t held_signals; /* Those that the shim has blocked, and the program has not. */
};

extern struct ht_process ht_process HT_HIDDEN;
extern HT_THREAD_LOCAL struct ht_thread_state ht_self HT_HIDDEN;
/* We were loaded into a running process, so our hooks may be taken out again. */
extern bool ht_is_injected HT_HIDDEN;
/* The program has installed a seccomp filter, or has set no_new_privs, which precedes that. */
extern _Atomic bool ht_may_be_sandboxed HT_HIDDEN;

/* Acquire, matched in ht_session_publish_modes(): a hook that sees a mode sees its session. */
static inline enum ht_mode ht_mode(_Atomic uint32_t *mode)
{
	return atomic_load_explicit(mode, memory_order_acquire);
}

/*
 * The shim's one upward call, which lifecycle/startup.c defines. It cannot be a registered
 * callback, because a hook can be called before any code of ours has run. just_forked is for the
 * child of a fork, before any of the program's code runs there.
 */
void ht_initialize_process(bool just_forked);

/* False in the child of a raw fork, until its first call of the next function. */
static inline bool ht_is_initialized(void)
{
	if (ht_unlikely(ht_watches_for_forks))
		ht_fork_watch_check();
	return atomic_load_explicit(&ht_process.is_initialized, memory_order_acquire);
}

/* Afterwards ht_real is valid, and the session is this process's own and not its parent's. */
static inline void ht_ensure_initialized(void)
{
	if (ht_unlikely(!ht_is_initialized()))
		ht_initialize_process(false);
}

struct ht_shim_scope {
	ht_signal_mask signals;
	int saved_errno;
	bool was_in_shim;
};

/*
 * "The shim's scope" lies between these two calls. In it the shim may use the C library: signals
 * are blocked, errno is restored afterwards, and the thread's allocations come from the private
 * heap and are not recorded. Scopes can nest.
 */
struct ht_shim_scope ht_enter_shim(void);
void ht_leave_shim(struct ht_shim_scope scope);
