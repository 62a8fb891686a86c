/*
 * The strings that reports show: the profile's, and those made from them, such as shortened names
 * and labels. The profile is only read. Its strings keep their numbers, and the others follow.
 *
 * Each text has one number and one address, which never changes, so equal pointers mean equal
 * strings, even between two foldings that share a pool.
 */
#pragma once

#include "analyzer/profile/profile.h"

/* Set `recorded` to the profile's strings, which must not grow afterwards, and zero the rest. */
struct ht_string_pool {
	const struct ht_interner *recorded;
	struct ht_interner made;
};

/* Returns the text's number, adding it if it is new. The empty text is number 0. */
uint32_t ht_pool_add(struct ht_string_pool *pool, struct ht_slice text);
/* The same for text that may not be valid UTF-8, whose stray bytes are escaped. */
uint32_t ht_pool_add_printable(struct ht_string_pool *pool, const char *text);
void ht_pool_deinit(struct ht_string_pool *pool);

static inline struct ht_slice ht_pool_slice(const struct ht_string_pool *pool, uint32_t number)
{
	uint32_t recorded = (uint32_t)pool->recorded->entries.count;
	return number <= recorded ? ht_interned(pool->recorded, number)
				  : ht_interned(&pool->made, number - recorded);
}

static inline const char *ht_pool_string(const struct ht_string_pool *pool, uint32_t number)
{
	return ht_pool_slice(pool, number).bytes;
}
