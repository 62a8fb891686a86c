/* Reads the fields of one line. The line ends with '\n', which no function here passes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/format/slice.h"

struct ht_cursor {
	const char *at;
};

/* A hex digit's value, or one of these. */
enum {
	HT_BYTE_BLANK = 16,
	HT_BYTE_NEWLINE,
	HT_BYTE_OTHER
};
extern const uint8_t ht_byte_classes[256];

static inline unsigned ht_byte_class(const char *at)
{
	return ht_byte_classes[(unsigned char)*at];
}

/* Skips blanks, and returns whether the end of the line has been reached. */
static inline bool ht_cursor_at_end(struct ht_cursor *cursor)
{
	while (ht_byte_class(cursor->at) == HT_BYTE_BLANK)
		cursor->at++;
	return *cursor->at == '\n';
}

/* Takes the next field if it is a 64-bit hex number. Otherwise *ret is untouched. */
static inline bool ht_cursor_hex(struct ht_cursor *cursor, uint64_t *ret)
{
	const char *at = cursor->at + (*cursor->at == ' ');
	uint64_t value;
	while (ht_unlikely((value = ht_byte_class(at)) > 15)) {
		if (value != HT_BYTE_BLANK)
			return false;
		at++;
	}
	unsigned class;
	while ((class = ht_byte_class(++at)) < 16) {
		if (ht_unlikely(value >> 60))
			return false;
		value = value << 4 | class;
	}
	if (ht_unlikely(class == HT_BYTE_OTHER))
		return false;
	cursor->at = at;
	*ret = value;
	return true;
}

/* Takes the next field, which is empty at the end of the line. */
static inline struct ht_slice ht_cursor_word(struct ht_cursor *cursor)
{
	ht_cursor_at_end(cursor);
	const char *start = cursor->at;
	while (*cursor->at != '\n' && ht_byte_class(cursor->at) != HT_BYTE_BLANK)
		cursor->at++;
	return (struct ht_slice){ start, (size_t)(cursor->at - start) };
}

/* Takes the rest of the line, without the blanks around it. */
static inline struct ht_slice ht_cursor_rest(struct ht_cursor *cursor)
{
	ht_cursor_at_end(cursor);
	const char *start = cursor->at;
	const char *end = cursor->at = rawmemchr(start, '\n');
	while (end > start && ht_byte_class(end - 1) == HT_BYTE_BLANK)
		end--;
	return (struct ht_slice){ start, (size_t)(end - start) };
}
