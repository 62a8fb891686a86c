/* Reads DWARF's encodings with bounds checks. A read past the end gives 0 and sets `failed`. */
#pragma once

#include <endian.h>
#include <string.h>

#include "common/symbols/elf/elf_file.h"

struct ht_dwarf_cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline bool ht_dwarf_skip(struct ht_dwarf_cursor *cursor, uint64_t size)
{
	bool fits = size <= (size_t)(cursor->end - cursor->at);
	cursor->at = fits ? cursor->at + size : cursor->end;
	cursor->failed |= !fits;
	return fits;
}

/* size is at most 8. */
static inline uint64_t ht_dwarf_fixed(struct ht_dwarf_cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->at;
	uint64_t value = 0;
	if (ht_dwarf_skip(cursor, size))
		memcpy((char *)&value + (BYTE_ORDER == BIG_ENDIAN ? sizeof(value) - size : 0),
		       bytes, size);
	return value;
}

/* A signed number comes back in two's complement. */
static inline uint64_t ht_dwarf_leb128(struct ht_dwarf_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;
	do {
		byte = ht_dwarf_fixed(cursor, 1);
		if (shift < 64) {
			value |= (byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

/* Empty on failure. */
static inline const char *ht_dwarf_string(struct ht_dwarf_cursor *cursor)
{
	const char *string = (const char *)cursor->at;
	size_t length = strnlen(string, (size_t)(cursor->end - cursor->at));
	return ht_dwarf_skip(cursor, length + 1) ? string : "";
}
