#include "analyzer/fold/strings.h"

/* Probes as ht_intern does, but adds nothing. Returns 0 if the text is not there. */
static uint32_t find(const struct ht_interner *interner, struct ht_slice text)
{
	uint64_t key = ht_hash_bytes(text.bytes, text.length);
	for (uint32_t number; (number = ht_index_map_get(&interner->by_hash, key)); key++) {
		struct ht_slice known = ht_interned(interner, number);
		if (known.length == text.length && !memcmp(known.bytes, text.bytes, text.length))
			return number;
	}
	return 0;
}

uint32_t ht_pool_add(struct ht_string_pool *pool, struct ht_slice text)
{
	if (!text.length)
		return 0;
	uint32_t number = find(pool->recorded, text);
	return number ? number
		      : (uint32_t)pool->recorded->entries.count +
				ht_intern(&pool->made, text.bytes, text.length);
}

uint32_t ht_pool_add_printable(struct ht_string_pool *pool, const char *text)
{
	struct ht_text clean = { 0 };
	ht_text_append_printable(&clean, text, strlen(text));
	uint32_t number = ht_pool_add(pool, ht_slice_of(ht_text_string(&clean)));
	ht_text_deinit(&clean);
	return number;
}

void ht_pool_deinit(struct ht_string_pool *pool)
{
	ht_interner_deinit(&pool->made);
}
