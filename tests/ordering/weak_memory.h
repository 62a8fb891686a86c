/*
 * A model of C11's memory, for code that gcc has compiled with -fsanitize=thread. That makes every
 * access a call, with its memory order, and weak_memory.c stands in for the sanitizer's library.
 *
 * An atomic word keeps all its stores. A load may return any of them, back to the last one that its
 * thread is bound to have seen. Two plain accesses that nothing orders are a fault, unless both
 * read. Stores take effect in the order of execution, so no load returns a store from its future.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Plain accesses to this word race by design, and count as relaxed ones. */
void allow_races(const void *word, size_t size);
/* The kernel's part. The wait orders nothing, and has no timeout. */
void wait_on_futex(const void *word, uint32_t expected);
void run_membarrier(void);

/* For the explorer. A site is the return address of the call that stands for an operation. */
void weaken(uintptr_t site, int order);
void print_sites(void);
void synchronize_threads(void);
void undo_execution(void);
