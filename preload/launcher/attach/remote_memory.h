/*
 * Reading and writing another process's memory through an open /proc/PID/mem. The descriptor is
 * tied to one address space: after exec it transfers nothing, so a stale address can never touch
 * the next program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

/* Both return false unless every byte was transferred. */
static inline bool ht_remote_read(int memory, uintptr_t address, void *bytes, size_t size)
{
	return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static inline bool ht_remote_write(int memory, uintptr_t address, const void *bytes, size_t size)
{
	return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

#define HT_REMOTE_READ(memory, address, variable) \
	ht_remote_read(memory, address, &(variable), sizeof(variable))
