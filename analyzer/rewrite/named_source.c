#include "analyzer/rewrite/named_source.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyzer/read/lines.h"
#include "analyzer/rewrite/interpreted.h"
#include "analyzer/rewrite/raw.h"
#include "common/format/format.h"

enum {
	MAX_HEADER_BYTES = 8 << 20,
	BATCH_BYTES = 64 << 10
};

/* What the first lines say. */
struct recording_header {
	uint64_t format;
	bool is_heaptrace;
	bool is_raw;
	bool is_unnamed;
};

struct named_source {
	struct ht_source source;
	struct ht_lines lines;
	const struct ht_naming *naming;
	struct ht_error **warning;
	bool has_started;
	struct ht_rewriter *rewriter; /* NULL if the text passes through. */
	size_t delivered;	      /* Of the rewriter's output. */
	uint64_t line_number;
	struct ht_error *error; /* Waits until the text before it has been delivered. */
};

/* The format that a `v` line states, or 0. The reader explains what is wrong with a bad one. */
static uint64_t format_of(struct ht_decoder *decoder, struct ht_cursor fields)
{
	struct ht_record record;
	struct ht_error *error = ht_record_decode(decoder, HT_RECORD_VERSION, &fields, &record);
	if (!error)
		return record.version.format;
	ht_error_destroy(error);
	return decoder->sound_fields ? HT_OLDEST_FORMAT : 0;
}

/* Returns whether later lines can still matter. */
static bool read_header_line(struct recording_header *header, struct ht_decoder *decoder,
			     struct ht_cursor line)
{
	struct ht_slice tag = ht_cursor_word(&line);
	enum ht_record_type type = ht_record_type_of(decoder, tag);
	if (!tag.length || (!header->format && ht_tag_is_comment(tag)))
		return true;
	if (!header->format) {
		header->format = type == HT_RECORD_VERSION ? format_of(decoder, line) : 0;
		return header->format != 0;
	}
	header->is_heaptrace |= type == HT_RECORD_EXTENSIONS;
	if (header->is_heaptrace) {
		header->is_unnamed = type == HT_RECORD_UNNAMED;
		return !header->is_unnamed && type != HT_RECORD_MODULE &&
		       type != HT_RECORD_ALLOCATION;
	}
	/* A raw stream names its executable before the command, whose lines can hold anything. */
	header->is_raw = ht_record_is_raw(type);
	return ht_tag_is_comment(tag);
}

/* Looks ahead without consuming. An error is kept for when the lines before it have been read. */
static struct recording_header read_header(struct named_source *named)
{
	struct ht_lines *lines = &named->lines;
	struct recording_header header = { 0 };
	struct ht_decoder decoder;
	ht_decoder_init(&decoder, false);
	for (size_t at = 0; at < MAX_HEADER_BYTES && !named->error;) {
		if (at == lines->whole) {
			if (lines->ended)
				break;
			named->error = ht_lines_fill(lines);
			continue;
		}
		const char *line = lines->buffer.bytes + at;
		if (!read_header_line(&header, &decoder, (struct ht_cursor){ line }))
			break;
		at += (size_t)((const char *)rawmemchr(line, '\n') + 1 - line);
	}
	ht_decoder_deinit(&decoder);
	return header;
}

static bool has_places(const struct ht_symbol_search *search)
{
	return search->sysroot || search->debug_paths || search->extra_paths ||
	       search->use_debuginfod;
}

static void start(struct named_source *named)
{
	const struct ht_naming *naming = named->naming;
	struct recording_header header = read_header(named);
	named->has_started = true;
	/* The reader explains what is wrong with a file that is not a known recording. */
	if (named->error || !header.format || header.format > HT_FORMAT_VERSION ||
	    !(header.is_raw || header.is_unnamed || naming->always || has_places(&naming->search)))
		return;
	named->rewriter =
		header.is_raw ? ht_raw_rewriter_create() : ht_interpreted_rewriter_create();
	named->rewriter->decoder.format = header.format;
	named->rewriter->decoder.is_heaptrace = header.is_heaptrace;
	named->rewriter->has_modules = named->rewriter->has_improved = header.is_raw;
	struct ht_namer **namer = &named->rewriter->namer;
	named->error = naming->lookup ? ht_namer_create_with(&naming->search, naming->lookup, namer)
				      : ht_namer_create(&naming->search, namer);
	/* A naming process ends with the thread that started it, and later reads may be another's.
	 */
	if (naming->lookup)
		ht_lookup_prepare(naming->lookup);
}

static size_t deliver(const char *bytes, size_t length, size_t *at, char *buffer, size_t capacity)
{
	size_t size = length - *at < capacity ? length - *at : capacity;
	if (size)
		memcpy(buffer, bytes + *at, size);
	*at += size;
	return size;
}

static struct ht_error *take_error(struct named_source *named)
{
	struct ht_error *error = named->error;
	named->error = NULL;
	return error;
}

static struct ht_error *pass_through(struct named_source *named, char *buffer, size_t capacity,
				     size_t *ret)
{
	struct ht_lines *lines = &named->lines;
	*ret = deliver(lines->buffer.bytes, lines->buffer.length - lines->is_unterminated,
		       &lines->at, buffer, capacity);
	if (*ret)
		return NULL;
	if (named->error || lines->ended)
		return take_error(named);
	return lines->source->read(lines->source, buffer, capacity, ret);
}

/* Adds the file's own line number. The reader counts rewritten lines, which differ. */
static struct ht_error *locate(const struct named_source *named, struct ht_error *cause)
{
	struct ht_error *error = ht_error_create("%s (line %" PRIu64 " before naming)",
						 cause->message, named->line_number);
	ht_error_destroy(cause);
	return error;
}

static void rewrite_batch(struct named_source *named)
{
	struct ht_rewriter *rewriter = named->rewriter;
	struct ht_lines *lines = &named->lines;
	rewriter->out.length = named->delivered = 0;
	/* It does not wait for more input, which a running recording may not have for a while. */
	while (!named->error && rewriter->out.length < BATCH_BYTES &&
	       (!rewriter->out.length || lines->at < lines->whole)) {
		struct ht_cursor line;
		named->error = ht_lines_next(lines, &line);
		named->line_number++;
		if (named->error || !line.at) {
			ht_rewriter_finish(rewriter);
			break;
		}
		if (ht_unlikely(lines->is_unterminated && lines->at == lines->whole)) {
			/* Pass it on without a newline, so that the reader notices the cut. */
			ht_rewriter_finish(rewriter);
			struct ht_slice text = ht_cursor_rest(&line);
			ht_text_append(&rewriter->out, text.bytes, text.length);
			break;
		}
		rewriter->lines_end = lines->buffer.bytes + lines->whole;
		struct ht_error *error = ht_rewrite_line(rewriter, line);
		named->error = error ? locate(named, error) : NULL;
	}
	ht_must(!rewriter->out.failed);
}

static struct ht_error *read_named(struct ht_source *source, char *buffer, size_t capacity,
				   size_t *ret)
{
	struct named_source *named = (struct named_source *)source;
	if (!named->has_started)
		start(named);
	if (!named->rewriter)
		return pass_through(named, buffer, capacity, ret);
	const struct ht_text *out = &named->rewriter->out;
	if (named->delivered == out->length)
		rewrite_batch(named);
	*ret = deliver(out->bytes, out->length, &named->delivered, buffer, capacity);
	return *ret ? NULL : take_error(named);
}

static struct ht_error *describe_shortfall(const struct named_source *named)
{
	const struct ht_rewriter *rewriter = named->rewriter;
	size_t missing = rewriter->missing_modules.count;
	if (missing) {
		char others[64] = "";
		if (missing > 1)
			snprintf(others, sizeof(others), " (as have %zu more modules)",
				 missing - 1);
		return ht_error_create(
			"%s has gone or changed since it was recorded%s, so its frames "
			"have no names; point --extra-paths or --sysroot at the build "
			"that ran",
			rewriter->first_missing_module, others);
	}
	if (!has_places(&named->naming->search) || rewriter->has_improved || !named->lines.ended)
		return NULL;
	if (!rewriter->has_modules && !rewriter->decoder.is_heaptrace)
		return ht_error_create(
			"heaptrack's interpreted files do not say where modules were "
			"loaded, so frames cannot be named later; use a raw stream, or "
			"record with heaptrace");
	return ht_error_create(
		"the places given for symbols added no names; a file is used only if "
		"its build id is that of the module that ran");
}

static void destroy_named(struct ht_source *source)
{
	struct named_source *named = (struct named_source *)source;
	struct ht_rewriter *rewriter = named->rewriter;
	if (rewriter) {
		*named->warning = describe_shortfall(named);
		rewriter->destroy(rewriter);
		ht_namer_destroy(rewriter->namer);
		ht_decoder_deinit(&rewriter->decoder);
		ht_text_deinit(&rewriter->out);
		ht_index_map_deinit(&rewriter->missing_modules);
		free(rewriter->first_missing_module);
		free(rewriter);
	}
	ht_error_destroy(named->error);
	named->lines.source->destroy(named->lines.source);
	ht_lines_deinit(&named->lines);
	free(named);
}

struct ht_source *ht_source_named(struct ht_source *inner, const struct ht_naming *naming,
				  struct ht_error **warning)
{
	struct named_source *named = ht_new(struct named_source, 1);
	named->source = (struct ht_source){ .read = read_named, .destroy = destroy_named };
	named->lines.source = inner;
	named->naming = naming;
	named->warning = warning;
	return &named->source;
}
