/* Undoes what Windows tools do to text: PowerShell writes UTF-16, and editors add a mark. */
/* Accepts text that an editor has saved with a byte order mark, in UTF-8 or UTF-16. */
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "analyzer/base/alloc.h"
#include "analyzer/read/source.h"

enum {
	MARK_BYTES = 3,
	CHUNK_BYTES = 4096
};

struct utf8_source {
	struct ht_source source;
	struct ht_source *inner;
	bool started;
	bool is_utf16;
	iconv_t converter;
	char input[CHUNK_BYTES];
	size_t input_length;
	char output[2 * CHUNK_BYTES];
	size_t output_at;
	size_t output_length;
};

static struct ht_error *read_input(struct utf8_source *text, size_t *ret)
{
	struct ht_error *error = text->inner->read(text->inner, text->input + text->input_length,
						   CHUNK_BYTES - text->input_length, ret);
	text->input_length += error ? 0 : *ret;
	return error;
}

static struct ht_error *convert(struct utf8_source *text)
{
	char *in = text->input;
	char *out = text->output;
	size_t room = sizeof(text->output);
	if (iconv(text->converter, &in, &text->input_length, &out, &room) == (size_t)-1 &&
	    errno == EILSEQ)
		return ht_error_create("the text starts as UTF-16 but is not; save it as UTF-8");
	memmove(text->input, in, text->input_length);
	text->output_at = 0;
	text->output_length = (size_t)(out - text->output);
	return NULL;
}

static struct ht_error *start(struct utf8_source *text)
{
	text->started = true;
	for (size_t got = 1; got && text->input_length < MARK_BYTES;) {
		struct ht_error *error = read_input(text, &got);
		if (error)
			return error;
	}
	if (!memcmp(text->input, "\xff\xfe", 2) || !memcmp(text->input, "\xfe\xff", 2)) {
		text->converter = iconv_open("UTF-8", "UTF-16");
		text->is_utf16 = (intptr_t)text->converter != -1;
		return text->is_utf16 ? convert(text)
				      : ht_error_from_errno(errno, "cannot convert from UTF-16");
	}
	memcpy(text->output, text->input, text->input_length);
	text->output_length = text->input_length;
	text->output_at = memcmp(text->input, "\xef\xbb\xbf", MARK_BYTES) ? 0 : MARK_BYTES;
	return NULL;
}

static struct ht_error *read_utf8(struct ht_source *source, char *buffer, size_t capacity,
				  size_t *ret)
{
	struct utf8_source *text = (struct utf8_source *)source;
	struct ht_error *error = text->started ? NULL : start(text);
	while (!error && text->output_at == text->output_length) {
		if (!text->is_utf16)
			return text->inner->read(text->inner, buffer, capacity, ret);
		error = read_input(text, ret);
		if (error || !*ret)
			return error;
		error = convert(text);
	}
	size_t available = text->output_length - text->output_at;
	*ret = available < capacity ? available : capacity;
	memcpy(buffer, text->output + text->output_at, *ret);
	text->output_at += *ret;
	return error;
}

static void destroy_utf8(struct ht_source *source)
{
	struct utf8_source *text = (struct utf8_source *)source;
	if (text->is_utf16)
		iconv_close(text->converter);
	text->inner->destroy(text->inner);
	free(text);
}

struct ht_source *ht_source_as_utf8(struct ht_source *inner)
{
	struct utf8_source *text = ht_new(struct utf8_source, 1);
	text->source = (struct ht_source){ .read = read_utf8, .destroy = destroy_utf8 };
	text->inner = inner;
	return &text->source;
}
