/*
 * Copies lines without decoding them, into the strict form that heaptrack's and Turbopack's readers
 * need: single spaces, and printable text. Unknown records and fields therefore survive.
 */
#pragma once

#include "common/base/text.h"
#include "common/format/cursor.h"

/* Appends the line without its newline. Returns false, adding nothing, if it is to be dropped. */
bool ht_tidy_line(struct ht_text *out, struct ht_cursor line);

/*
 * Appends the line with its newline if it is a `+`, `-`, `a` or `t` that is tidy already, as
 * millions are. Otherwise returns false.
 */
static inline bool ht_copy_hot_line(struct ht_text *out, const char *line)
{
	if (*line != '+' && *line != '-' && *line != 't' && *line != 'a')
		return false;
	const char *at = line + 1;
	while (*at == ' ' && ht_byte_class(at + 1) < 16)
		for (at++; ht_byte_class(at) < 16;)
			at++;
	if (*at != '\n')
		return false;
	ht_text_append(out, line, (size_t)(at + 1 - line));
	return true;
}
