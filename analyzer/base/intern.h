/* Gives each distinct run of bytes one copy and one number. Zero-initialise it. */
#pragma once

#include "analyzer/base/alloc.h"
#include "common/format/slice.h"

struct ht_interner {
	HT_ARRAY(struct ht_slice) entries; /* Number N is entry N - 1. */
	struct ht_index_map by_hash;
};

extern const char ht_empty_string[];

/* The empty run is number 0; the others count from 1. Copies never move, and end with a NUL. */
uint32_t ht_intern(struct ht_interner *interner, const void *bytes, size_t length);
/* The same for text from outside, which is made valid UTF-8 with no control character. */
uint32_t ht_intern_printable(struct ht_interner *interner, struct ht_slice text);
/* The number of a run that has been interned, or else 0. */
uint32_t ht_interner_find(const struct ht_interner *interner, struct ht_slice run);
void ht_interner_deinit(struct ht_interner *interner);

static inline uint32_t ht_intern_string(struct ht_interner *interner, const char *string)
{
	return ht_intern(interner, string, strlen(string));
}

static inline struct ht_slice ht_interned(const struct ht_interner *interner, uint32_t number)
{
	return number ? interner->entries.items[number - 1]
		      : (struct ht_slice){ ht_empty_string, 0 };
}

static inline const char *ht_string(const struct ht_interner *interner, uint32_t number)
{
	return ht_interned(interner, number).bytes;
}
