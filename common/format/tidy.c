#include "common/format/tidy.h"

/* Whether the fields may be text, in which runs of blanks must be kept. */
static bool has_text(struct ht_slice tag)
{
	char letter = tag.bytes[0];
	return letter == '#' || letter == 'X' || letter == 'S' || letter == 'A';
}

/* heaptrack's tracer puts a length before a suppression, which heaptrack's own readers reject. */
static void skip_exact_length(struct ht_cursor *fields)
{
	struct ht_cursor text = *fields;
	uint64_t length;
	if (!ht_cursor_hex(&text, &length))
		return;
	text.at += *text.at == ' ';
	if (length <= (size_t)((const char *)rawmemchr(text.at, '\n') - text.at) &&
	    ht_cursor_at_end(&(struct ht_cursor){ text.at + length }))
		*fields = text;
}

bool ht_tidy_line(struct ht_text *out, struct ht_cursor line)
{
	struct ht_slice tag = ht_cursor_word(&line);
	if (!tag.length)
		return false;
	if (ht_slice_is(tag, "S")) {
		skip_exact_length(&line);
		/* heaptrack_print aborts on an empty suppression. */
		if (ht_cursor_at_end(&line))
			return false;
	}
	ht_text_append_printable(out, tag.bytes, tag.length);
	if (has_text(tag)) {
		struct ht_slice text = ht_cursor_rest(&line);
		/* Turbopack's reader panics on a line of one byte. */
		if (text.length || tag.length == 1)
			ht_text_append(out, " ", 1);
		ht_text_append_printable(out, text.bytes, text.length);
	}
	for (struct ht_slice word; (word = ht_cursor_word(&line)).length;) {
		ht_text_append(out, " ", 1);
		ht_text_append_printable(out, word.bytes, word.length);
	}
	return true;
}
