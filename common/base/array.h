/* Growable arrays: any struct with items, count and capacity. Zero-initialize; free(items). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define HT_ARRAY(type)           \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Both return false, leaving the array as it was, when memory runs out. */
#define ht_array_reserve(array, wanted)   \
	((wanted) <= (array)->capacity || \
	 ht_array_grow(&(array)->items, &(array)->capacity, (wanted), sizeof(*(array)->items)))
#define ht_array_push(array, ...)                       \
	(ht_array_reserve(array, (array)->count + 1) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* Binary search: the first index below count for which `is_before` is false, or count. */
#define ht_partition_point(count, index, is_before)                                          \
	({                                                                                   \
		size_t low_ = 0, high_ = (count);                                            \
		while (low_ < high_) {                                                       \
			size_t index =                                                       \
				low_ + (high_ - low_) / 2; /* NOLINT(*-macro-parentheses) */ \
			if (is_before)                                                       \
				low_ = (index) + 1;                                          \
			else                                                                 \
				high_ = (index);                                             \
		}                                                                            \
		low_;                                                                        \
	})

bool ht_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
