/*
 * The program can change shared memory at any moment, by accident or to mislead a writer that has
 * more rights than it has. So whatever bounds an access is copied first and checked afterwards.
 * These keep the compiler from going back to the original.
 */
#pragma once

#include <string.h>

#include "preload/protocol/protocol.h"

static inline uint64_t ht_read_shared(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

static inline void ht_copy_shared(void *copy, const void *shared, size_t size)
{
	memcpy(copy, shared, size);
	__asm__ volatile("" : : "r"(copy) : "memory");
}

/* In these copies every string ends, and every size is within its array. */
void ht_copy_start(struct ht_start *copy, const struct ht_start *shared);
void ht_copy_module_change(struct ht_module_change *copy, const struct ht_module_change *shared);

/* A copy of such a copy, which ends with its name. The caller frees it. */
struct ht_module_change *ht_keep_module_change(const struct ht_module_change *change);

static inline size_t ht_module_change_size(const struct ht_module_change *change)
{
	return offsetof(struct ht_module_change, name) + strlen(change->name) + 1;
}

/* Tells the shim that we are alive, until we die or say otherwise. */
void ht_alive_mutex_lock(struct ht_control *control);
void ht_alive_mutex_release(struct ht_control *control);
