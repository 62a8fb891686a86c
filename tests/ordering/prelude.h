/* Comes before each instrumented file, and replaces what the model could not see through. */
#pragma once

#include <sys/single_threaded.h>

#define __libc_single_threaded 0
#define HT_REORDERS_LOADS 1

#include "preload/shim/base/state.h"
#include "tests/ordering/explorer.h"

/* This may be assembly. It need only be atomic against signals, so it orders nothing here. */
#define ht_replace_alone(word, old, value)                                        \
	atomic_compare_exchange_strong_explicit(word, &(uintptr_t){ old }, value, \
						memory_order_relaxed, memory_order_relaxed)

/* Coroutines would share a thread-local variable. */
extern struct ht_thread_state thread_states[THREADS];
#define ht_self thread_states[current_thread()]
