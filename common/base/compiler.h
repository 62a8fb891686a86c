/* Compiler hints and scope-bound cleanup. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define ht_likely(condition) __builtin_expect(!!(condition), 1)
#define ht_unlikely(condition) __builtin_expect(!!(condition), 0)
#define HT_PRINTF(format_index, first_index) \
	__attribute__((format(printf, format_index, first_index)))
#define HT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define HT_AUTO_FREE __attribute__((cleanup(ht_free_at)))
#define HT_AUTO_CLOSE __attribute__((cleanup(ht_close_at)))

static inline void ht_free_at(void *variable)
{
	free(*(void **)variable);
}

static inline void ht_close_at(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
