/*
 * Allocation that cannot fail. An analysis is of no use without all of its tables, so running out
 * of memory ends the command, with one line and status 1.
 */
#pragma once

#include <stdint.h>

#include "common/base/array.h"
#include "common/base/error.h"
#include "common/base/index_map.h"
#include "common/base/text.h"

__attribute__((noreturn)) void ht_out_of_memory(void);
void ht_tune_malloc(void); /* Call it first. */
void *ht_zeroed(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
char *ht_copy_string(const char *string) __attribute__((returns_nonnull));
/* Makes room in an array for at least one more item. */
void ht_grow(void *items_pointer, size_t *capacity, size_t item_size);
void ht_extend_to(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
		  size_t item_size);
/* The text as a C string, which the text still owns. */
const char *ht_text_string(const struct ht_text *text) __attribute__((returns_nonnull));

static inline void ht_must(bool had_memory)
{
	if (ht_unlikely(!had_memory))
		ht_out_of_memory();
}

#define HT_ALWAYS_INLINE static inline __attribute__((always_inline))

#define ht_new(type, count) ((type *)ht_zeroed(count, sizeof(type)))
#define ht_push(array, ...)                                                               \
	((ht_unlikely((array)->count == (array)->capacity)                                \
		  ? ht_grow(&(array)->items, &(array)->capacity, sizeof(*(array)->items)) \
		  : (void)0),                                                             \
	 (array)->items[(array)->count] = (__VA_ARGS__), (void)(array)->count++)
/* Appends zeroed items until the array has at least `wanted`. */
#define ht_extend(array, wanted)                                                                \
	((wanted) > (array)->count                                                              \
		 ? ht_extend_to(&(array)->items, &(array)->count, &(array)->capacity, (wanted), \
				sizeof(*(array)->items))                                        \
		 : (void)0)
#define ht_last(array) (&(array)->items[(array)->count - 1])
#define ht_for_each(item, array)                                                                \
	for (__typeof__(*(array)->items) *item = (array)->items,                                \
					 *item##_end = (array)->count ? (item) + (array)->count \
								      : (item);                 \
	     (item) != item##_end; (item)++)
#define ht_sort(array, compare, context)                                                   \
	((array)->count ? qsort_r((array)->items, (array)->count, sizeof(*(array)->items), \
				  compare, context)                                        \
			: (void)0)
#define ht_compare(a, b) (((a) > (b)) - ((a) < (b)))

static inline void ht_map_put(struct ht_index_map *map, uint64_t key, size_t index)
{
	ht_must(index <= UINT32_MAX && ht_index_map_put(map, key, (uint32_t)index));
}

static inline uint64_t ht_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
