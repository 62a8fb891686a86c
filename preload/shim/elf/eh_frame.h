/* The index in .eh_frame_hdr, which lists a module's functions in the order of their addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/base/array.h"

/* Both are offsets from the header. */
struct ht_eh_frame_entry {
	int32_t function;
	int32_t unwind_info;
};

struct ht_eh_frame_index {
	const struct ht_eh_frame_entry *entries; /* NULL if there is no index that we can read. */
	size_t count;
};

/* eh_frame_hdr may be NULL. Inline, since the unwinder's own library needs it too. */
static inline struct ht_eh_frame_index ht_eh_frame_index_of(const void *eh_frame_hdr)
{
	/* The one form that linkers write: version 1, then three encodings of 32-bit fields. */
	static const uint8_t usual_header[] = { 1, 0x1b, 0x03, 0x3b };
	const uint32_t *words = eh_frame_hdr;
	if (!words || memcmp(words, usual_header, sizeof(usual_header)) != 0)
		return (struct ht_eh_frame_index){ 0 };
	return (struct ht_eh_frame_index){ (const void *)(words + 3), words[2] };
}

/* The entry of the last function that starts below address, or NULL. */
static inline const struct ht_eh_frame_entry *ht_eh_frame_entry_before(const void *eh_frame_hdr,
								       uintptr_t address)
{
	struct ht_eh_frame_index index = ht_eh_frame_index_of(eh_frame_hdr);
	uintptr_t base = (uintptr_t)eh_frame_hdr;
	size_t below = ht_partition_point(index.count, i,
					  base + (uintptr_t)index.entries[i].function < address);
	return below ? &index.entries[below - 1] : NULL;
}

/* The first instruction of the last function that starts below address, or 0. */
uintptr_t ht_function_start_before(const void *eh_frame_hdr, uintptr_t address);
