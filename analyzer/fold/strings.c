#include "analyzer/fold/strings.h"

uint32_t ht_pool_add(struct ht_string_pool *pool, struct ht_slice text)
{
	if (!text.length)
		return 0;
	uint32_t number = ht_interner_find(pool->recorded, text);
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
