#include "analyzer/read/lines.h"

#include "analyzer/base/alloc.h"

enum {
	MAX_LINE_BYTES = 16 << 20,
	READ_BYTES = 64 << 10
};

static void drop_used(struct ht_lines *lines)
{
	if (!lines->at)
		return;
	lines->buffer.length -= lines->at;
	lines->whole -= lines->at;
	memmove(lines->buffer.bytes, lines->buffer.bytes + lines->at, lines->buffer.length);
	lines->at = 0;
}

struct ht_error *ht_lines_fill(struct ht_lines *lines)
{
	struct ht_text *buffer = &lines->buffer;
	size_t wanted = lines->read_bytes ? lines->read_bytes : READ_BYTES;
	drop_used(lines);
	while (!lines->ended) {
		if (buffer->length - lines->whole > MAX_LINE_BYTES)
			return ht_error_create("a line is longer than the limit of %d MiB",
					       MAX_LINE_BYTES >> 20);
		ht_must(ht_text_reserve(buffer, wanted + HT_LINES_PADDING));
		char *fresh = buffer->bytes + buffer->length;
		size_t got;
		struct ht_error *error = lines->source->read(lines->source, fresh, wanted, &got);
		if (error)
			return error;
		lines->ended = !got;
		lines->is_unterminated = !got && buffer->length > lines->whole;
		if (lines->is_unterminated)
			fresh[got++] = '\n';
		buffer->length += got;
		memset(fresh + got, 0, HT_LINES_PADDING);
		const char *newline = memrchr(fresh, '\n', got);
		if (newline) {
			lines->whole = (size_t)(newline + 1 - buffer->bytes);
			break;
		}
	}
	return NULL;
}

struct ht_error *ht_lines_next(struct ht_lines *lines, struct ht_cursor *ret)
{
	struct ht_error *error = lines->at == lines->whole ? ht_lines_fill(lines) : NULL;
	ret->at = NULL;
	if (error || lines->at == lines->whole)
		return error;
	ret->at = lines->buffer.bytes + lines->at;
	lines->at = (size_t)((const char *)rawmemchr(ret->at, '\n') + 1 - lines->buffer.bytes);
	return NULL;
}

void ht_lines_hand_over(struct ht_lines *lines, struct ht_text *text)
{
	struct ht_text full = lines->buffer;
	lines->buffer = *text;
	lines->buffer.length = 0;
	if (full.length > lines->whole)
		ht_text_append(&lines->buffer, full.bytes + lines->whole,
			       full.length - lines->whole);
	ht_must(!lines->buffer.failed);
	*text = full;
	text->length = lines->whole;
	lines->whole = 0;
}

void ht_lines_deinit(struct ht_lines *lines)
{
	ht_text_deinit(&lines->buffer);
}
