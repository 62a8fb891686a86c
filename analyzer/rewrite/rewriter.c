#include "analyzer/rewrite/rewriter.h"

#include "common/format/format.h"

enum {
	MAX_FIELD_BYTES = 17
};

struct ht_error *ht_damaged_record(struct ht_slice word)
{
	return ht_error_create("a `%.*s` record is damaged", (int)word.length, word.bytes);
}

static char *put_field(char *at, uint64_t number)
{
	*at++ = ' ';
	for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[number >> shift & 0xf];
	return at;
}

void ht_rewriter_emit(struct ht_rewriter *rewriter, char letter, size_t count, uint64_t first,
		      uint64_t second)
{
	char record[2 + 2 * MAX_FIELD_BYTES] = { letter };
	char *end = put_field(record + 1, first);
	if (count > 1)
		end = put_field(end, second);
	*end++ = '\n';
	ht_text_append(&rewriter->out, record, (size_t)(end - record));
}

static bool take_sized_string(struct ht_cursor *fields, struct ht_slice *ret)
{
	uint64_t length;
	if (!ht_cursor_hex(fields, &length))
		return false;
	const char *start = fields->at + (*fields->at == ' ');
	if (length > (size_t)((const char *)rawmemchr(start, '\n') - start))
		return false;
	*ret = (struct ht_slice){ start, length };
	fields->at = start + length;
	return true;
}

bool ht_rewriter_string(const struct ht_rewriter *rewriter, struct ht_cursor *fields,
			struct ht_slice *ret)
{
	if (rewriter->format >= HT_FIRST_SIZED_FORMAT)
		return take_sized_string(fields, ret);
	*ret = ht_cursor_rest(fields);
	return true;
}

void ht_rewriter_note_missing(struct ht_rewriter *rewriter, uint32_t string, const char *path)
{
	/* The vDSO has a name, but no file. */
	if (!strchr(path, '/'))
		return;
	ht_map_put(&rewriter->missing_modules, string, 1);
	if (!rewriter->first_missing_module)
		rewriter->first_missing_module = ht_copy_string(path);
}

static bool has_text(char letter)
{
	return letter == '#' || letter == 'X' || letter == 'S' || letter == 'A';
}

void ht_rewriter_copy(struct ht_rewriter *rewriter, struct ht_slice word, struct ht_cursor *fields)
{
	struct ht_text *out = &rewriter->out;
	struct ht_slice text;
	if (ht_slice_is(word, "S")) {
		/* heaptrack's tracer gives a suppression a length, which its readers reject. */
		struct ht_cursor sized = *fields;
		if (take_sized_string(&sized, &text) && ht_cursor_at_end(&sized))
			fields->at = text.bytes;
		if (ht_cursor_at_end(fields))
			return;
	}
	ht_text_append_printable(out, word.bytes, word.length);
	if (has_text(word.bytes[0])) {
		text = ht_cursor_rest(fields);
		/* Turbopack's reader panics on a line of one byte. */
		if (text.length || word.length == 1)
			ht_text_append(out, " ", 1);
		ht_text_append_printable(out, text.bytes, text.length);
	}
	while ((text = ht_cursor_word(fields)).length) {
		ht_text_append(out, " ", 1);
		ht_text_append_printable(out, text.bytes, text.length);
	}
	rewriter->in_command = ht_slice_is(word, "X") && !rewriter->is_heaptrace;
	if (!rewriter->in_command)
		ht_text_append(out, "\n", 1);
}

/* Whether a line is a record that can follow `X`, and not more of an argument. */
static bool ends_command(const struct ht_rewriter *rewriter, struct ht_cursor line)
{
	struct ht_slice word = ht_cursor_word(&line);
	uint64_t number;
	switch (word.length == 1 ? word.bytes[0] : '?') {
	case 'A':
		return ht_cursor_at_end(&line);
	case 'S':
		return !strncmp(ht_cursor_word(&line).bytes, "leak:", strlen("leak:"));
	case 's':
	case 'm':
		return rewriter->format < HT_FIRST_SIZED_FORMAT || ht_cursor_hex(&line, &number);
	case 'I':
	case 'i':
	case 'a':
	case 't':
	case 'c':
		return ht_cursor_hex(&line, &number);
	default:
		return false;
	}
}

void ht_rewriter_finish(struct ht_rewriter *rewriter)
{
	if (rewriter->in_command)
		ht_text_append(&rewriter->out, "\n", 1);
	rewriter->in_command = false;
}

struct ht_error *ht_rewrite_line(struct ht_rewriter *rewriter, struct ht_cursor line)
{
	if (ht_unlikely(rewriter->in_command)) {
		if (!ends_command(rewriter, line)) {
			struct ht_slice text = ht_cursor_rest(&line);
			ht_text_append_printable(&rewriter->out, "\n", 1);
			ht_text_append_printable(&rewriter->out, text.bytes, text.length);
			return NULL;
		}
		ht_rewriter_finish(rewriter);
	}
	struct ht_slice word = ht_cursor_word(&line);
	uint64_t tool;
	if (word.length == 1 && word.bytes[0] == 'v' && ht_cursor_hex(&line, &tool))
		ht_rewriter_emit(rewriter, 'v', 2, tool, HT_FORMAT_VERSION);
	else if (word.length)
		return rewriter->rewrite(rewriter, word, &line);
	return NULL;
}
