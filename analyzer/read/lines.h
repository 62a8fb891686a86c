/* Buffers a source so that whole lines can be parsed in place, with no bounds check. */
#pragma once

#include "analyzer/read/source.h"
#include "analyzer/read/split.h"
#include "common/format/cursor.h"

enum {
	HT_LINES_PADDING = HT_SPLIT_PADDING /* Bytes that can be read past the last line. */
};

/* Set source and zero the rest. Whole lines lie in buffer from `at` up to `whole`. */
struct ht_lines {
	struct ht_source *source;
	size_t read_bytes; /* How much it asks for at a time, or 0 for the default. */
	struct ht_text buffer;
	size_t at;
	size_t whole;
	bool ended;
	bool is_unterminated; /* The last line had no newline, and was given one. */
};

/* Adds at least one line, unless the source has ended. Pointers into the buffer become invalid. */
struct ht_error *ht_lines_fill(struct ht_lines *lines);
/* Gives the next line, valid until the next call, or ret->at == NULL at the end. */
struct ht_error *ht_lines_next(struct ht_lines *lines, struct ht_cursor *ret);
/* Moves the whole lines, none of which was used, into `text`, in exchange for its memory. */
void ht_lines_hand_over(struct ht_lines *lines, struct ht_text *text);
void ht_lines_deinit(struct ht_lines *lines); /* Leaves the source alone. */

#define HT_BARE_CR_MESSAGE "lines end with CR alone; save the file with LF or CRLF"

/* Whether the line has a CR inside, which means that the file ends its lines with CR alone. */
static inline bool ht_line_has_bare_cr(struct ht_cursor line)
{
	struct ht_slice text = ht_cursor_rest(&line);
	return memchr(text.bytes, '\r', text.length) != NULL;
}
