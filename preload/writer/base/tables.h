/* Memory for the writer's large tables, whose random accesses would otherwise miss the TLB. */
#pragma once

#include <stddef.h>

#include "common/base/compiler.h"

/* Otherwise the fork of a naming process would make us copy each page that we then write. */
void ht_keep_tables_from_children(void);

/* Zeroed memory that is never freed, and costs nothing until it is touched. */
void *ht_allocate_table(size_t size);
/* The same on huge pages, where the kernel grants them. */
void *ht_allocate_hot_table(size_t size);

/* Asks for huge pages in memory that is large and yet untouched. */
void ht_prefer_huge_pages(void *memory, size_t size);
/* calloc, and then that. */
void *ht_calloc_large(size_t count, size_t size);

/* Appends to an HT_ARRAY that moves to huge pages once it is large. */
#define ht_table_push(array, ...)                                                          \
	do {                                                                               \
		if (ht_unlikely((array)->count == (array)->capacity))                      \
			(array)->items = ht_grow_table((array)->items, &(array)->capacity, \
						       sizeof(*(array)->items));           \
		(array)->items[(array)->count++] = (__VA_ARGS__);                          \
	} while (0)

#define ht_table_free(array) \
	ht_free_table((array)->items, (array)->capacity, sizeof(*(array)->items))

void ht_free_table(void *items, size_t capacity, size_t item_size);
void *ht_grow_table(void *items, size_t *capacity, size_t item_size);
