/* Where each thread's stack is, and how much of it the thread has touched. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "preload/shim/unwind/stack_cache.h"

/* Whether the program gives the new thread a stack of its own. */
bool ht_thread_stack_is_supplied(const pthread_attr_t *attributes);

/* Each describes the calling thread, after it has been announced. */
void ht_thread_stack_begin_main(void);
void ht_thread_stack_begin(struct ht_stack_bounds bounds, bool is_supplied);
void ht_thread_stack_repeat(void); /* For a new session. */
void ht_thread_stack_end(void);
