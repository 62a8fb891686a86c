/* The clock that the writer shares with the program: CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>
#include <time.h>

enum {
	HT_NS_PER_MS = 1000000
};

static inline uint64_t ht_clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 * HT_NS_PER_MS + (uint64_t)now.tv_nsec;
}

static inline uint64_t ht_now_ns(void)
{
	return ht_clock_ns(CLOCK_MONOTONIC);
}
