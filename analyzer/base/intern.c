#include "analyzer/base/intern.h"

const char ht_empty_string[] = "";

/* Runs whose hashes collide take the keys that follow. If it returns 0, *key is the free one. */
static uint32_t probe(const struct ht_interner *interner, struct ht_slice run, uint64_t *key)
{
	*key = ht_hash_bytes(run.bytes, run.length);
	for (uint32_t number; (number = ht_index_map_get(&interner->by_hash, *key)); ++*key) {
		struct ht_slice known = ht_interned(interner, number);
		if (known.length == run.length && !memcmp(known.bytes, run.bytes, run.length))
			return number;
	}
	return 0;
}

uint32_t ht_interner_find(const struct ht_interner *interner, struct ht_slice run)
{
	uint64_t key;
	return run.length ? probe(interner, run, &key) : 0;
}

uint32_t ht_intern(struct ht_interner *interner, const void *bytes, size_t length)
{
	if (!length)
		return 0;
	uint64_t key;
	uint32_t number = probe(interner, (struct ht_slice){ bytes, length }, &key);
	if (number)
		return number;
	char *copy = memcpy(ht_new(char, length + 1), bytes, length);
	ht_push(&interner->entries, (struct ht_slice){ copy, length });
	ht_map_put(&interner->by_hash, key, interner->entries.count);
	return (uint32_t)interner->entries.count;
}

static bool is_plain_ascii(struct ht_slice text)
{
	bool is_plain = true;
	for (size_t i = 0; i < text.length; i++)
		is_plain &= (unsigned char)(text.bytes[i] - ' ') <= '~' - ' ';
	return is_plain;
}

uint32_t ht_intern_printable(struct ht_interner *interner, struct ht_slice text)
{
	if (is_plain_ascii(text))
		return ht_intern(interner, text.bytes, text.length);
	struct ht_text clean = { 0 };
	ht_text_append_printable(&clean, text.bytes, text.length);
	uint32_t number = ht_intern_string(interner, ht_text_string(&clean));
	ht_text_deinit(&clean);
	return number;
}

void ht_interner_deinit(struct ht_interner *interner)
{
	ht_for_each (entry, &interner->entries)
		free((void *)entry->bytes);
	free(interner->entries.items);
	ht_index_map_deinit(&interner->by_hash);
	*interner = (struct ht_interner){ 0 };
}
