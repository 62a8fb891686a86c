/* Looks up each `i` record again, and keeps whichever names are better. Strings are renumbered. */
#include "analyzer/rewrite/rewriter.h"
#include "common/format/format.h"

enum {
	MAX_BUILD_ID_BYTES = 256
};

struct interpreted_rewriter {
	struct ht_rewriter base;
	struct ht_text strings; /* Each ends with NUL. */
	HT_ARRAY(size_t) string_starts;
	struct ht_named_frames recorded;
	struct ht_text path;
};

static bool read_string(struct interpreted_rewriter *rewriter, struct ht_cursor *fields)
{
	struct ht_slice text;
	if (!ht_rewriter_string(&rewriter->base, fields, &text))
		return false;
	/* As in the reader, the line's end counts for more than the length. */
	fields->at = text.bytes;
	text = ht_cursor_rest(fields);
	ht_push(&rewriter->string_starts, rewriter->strings.length);
	ht_text_append_printable(&rewriter->strings, text.bytes, text.length);
	ht_text_append(&rewriter->strings, "", 1);
	ht_must(!rewriter->strings.failed);
	return true;
}

/* A missing field is no string. */
static bool take_string(const struct interpreted_rewriter *rewriter, struct ht_cursor *fields,
			const char **ret)
{
	uint64_t number = 0;
	if ((!ht_cursor_at_end(fields) && !ht_cursor_hex(fields, &number)) ||
	    number > rewriter->string_starts.count)
		return false;
	*ret = number ? rewriter->strings.bytes + rewriter->string_starts.items[number - 1] : NULL;
	return true;
}

static bool is_offset_name(const char *function)
{
	const char *plus = strrchr(function, '+');
	return plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

static enum ht_frame_detail detail_of(const struct ht_named_frames *frames)
{
	const char *function = frames->list.count ? ht_last(&frames->list)->function : NULL;
	if (function && is_offset_name(function))
		return HT_DETAIL_OFFSET;
	if (frames->list.count && frames->list.items[0].file)
		return HT_DETAIL_LINE;
	return function ? HT_DETAIL_FUNCTION : HT_DETAIL_NONE;
}

static bool read_frames(struct interpreted_rewriter *rewriter, struct ht_cursor *fields)
{
	struct ht_named_frames *frames = &rewriter->recorded;
	ht_named_frames_clear(frames);
	while (!ht_cursor_at_end(fields)) {
		struct ht_named_frame frame = { 0 };
		uint64_t line = 0;
		if (!take_string(rewriter, fields, &frame.function) ||
		    !take_string(rewriter, fields, &frame.file) ||
		    (!ht_cursor_at_end(fields) && !ht_cursor_hex(fields, &line)) ||
		    frames->list.count == HT_MAX_STACK_FRAMES)
			return false;
		frame.line = line <= INT32_MAX ? (uint32_t)line : 0;
		ht_must(ht_named_frames_push(frames, frame));
	}
	frames->detail = detail_of(frames);
	return true;
}

static size_t count_names(const struct ht_named_frames *frames)
{
	size_t count = 0;
	ht_for_each (frame, &frames->list)
		count += (frame->function != NULL) + (frame->file != NULL);
	return count;
}

static bool is_better(const struct ht_named_frames *found, const struct ht_named_frames *recorded)
{
	if (found->detail != recorded->detail)
		return found->detail > recorded->detail &&
		       count_names(found) >= count_names(recorded);
	return count_names(found) > count_names(recorded);
}

static bool is_module(struct interpreted_rewriter *rewriter, const char *path, const char *recorded)
{
	rewriter->path.length = 0;
	ht_text_append_printable(&rewriter->path, path, strlen(path));
	return !strcmp(ht_text_string(&rewriter->path), recorded);
}

static struct ht_error *rewrite_ip(struct interpreted_rewriter *rewriter, struct ht_slice word,
				   struct ht_cursor *fields)
{
	struct ht_rewriter *base = &rewriter->base;
	uint64_t address;
	const char *module, *path;
	if (!ht_cursor_hex(fields, &address) || !take_string(rewriter, fields, &module) ||
	    !read_frames(rewriter, fields))
		return ht_damaged_record(word);
	uint32_t number =
		module ? ht_namer_add_string(base->namer, module, strlen(module), &base->out) : 0;

	const struct ht_named_frames *best = &rewriter->recorded;
	const struct ht_named_frames *found = ht_namer_look_up(base->namer, address, &path);
	if (module && path && is_module(rewriter, path, module)) {
		if (is_better(found, best)) {
			best = found;
			base->has_improved = true;
		} else if (found->lacks_file && best->detail <= HT_DETAIL_OFFSET) {
			ht_rewriter_note_missing(base, number, path);
		}
	}
	return ht_namer_add_frames(base->namer, address, number, best, &base->out);
}

/* Returns -1 unless two hex digits are there. */
static int hex_byte(const char *at)
{
	unsigned high = ht_byte_class(at);
	return high < 16 && ht_byte_class(at + 1) < 16 ? (int)(high << 4 | ht_byte_class(at + 1))
						       : -1;
}

/* Undoes ht_text_append_printable(), which leaves a backslash as it is. */
static const char *unescape(struct ht_slice text, struct ht_text *out)
{
	out->length = 0;
	for (const char *at = text.bytes; at < text.bytes + text.length;) {
		int byte = at[0] == '\\' && at[1] == 'x' ? hex_byte(at + 2) : -1;
		bool is_escape = byte > 0 && (byte < ' ' || byte > '~');
		ht_text_append(out, is_escape ? &(char){ (char)byte } : at, 1);
		at += is_escape ? strlen("\\xNN") : 1;
	}
	return ht_text_string(out);
}

static bool take_identity(struct ht_cursor *fields, uint8_t *build_id, struct ht_module_info *info)
{
	struct ht_slice word = ht_cursor_word(fields);
	if (word.length && word.bytes[0] == '-')
		return word.length == 1 ||
		       ht_cursor_hex(&(struct ht_cursor){ word.bytes + 1 }, &info->load_size);
	if (!word.length || word.length > 2 * (size_t)MAX_BUILD_ID_BYTES)
		return false;
	for (size_t at = 0; at < word.length; at += 2) {
		int byte = hex_byte(word.bytes + at);
		if (byte < 0)
			return false;
		build_id[info->build_id_size++] = (uint8_t)byte;
	}
	return true;
}

static struct ht_error *rewrite_module(struct interpreted_rewriter *rewriter, struct ht_slice word,
				       struct ht_cursor *fields)
{
	uint8_t build_id[MAX_BUILD_ID_BYTES];
	struct ht_module_info info = { .fd = -1, .build_id = build_id };
	if (!ht_cursor_hex(fields, &info.start) || !ht_cursor_hex(fields, &info.end) ||
	    !ht_cursor_hex(fields, &info.bias) || !take_identity(fields, build_id, &info))
		return ht_damaged_record(word);
	info.path = unescape(ht_cursor_rest(fields), &rewriter->path);
	rewriter->base.has_modules = true;
	return ht_namer_add_module(rewriter->base.namer, &info, &rewriter->base.out);
}

/* Copies the millions of lines that are plain numbers with single spaces, without parsing them. */
static bool copy_if_tidy(struct ht_text *out, struct ht_slice word)
{
	const char *at = word.bytes + 1;
	while (*at == ' ' && ht_byte_class(at + 1) < 16)
		for (at++; ht_byte_class(at) < 16;)
			at++;
	if (*at != '\n')
		return false;
	ht_text_append(out, word.bytes, (size_t)(at + 1 - word.bytes));
	return true;
}

static struct ht_error *rewrite(struct ht_rewriter *base, struct ht_slice word,
				struct ht_cursor *fields)
{
	struct interpreted_rewriter *rewriter = (struct interpreted_rewriter *)base;
	char letter = word.bytes[0];
	uint64_t start;
	if ((letter == '+' || letter == '-' || letter == 't' || letter == 'a') &&
	    copy_if_tidy(&base->out, word))
		return NULL;
	if (ht_slice_is(word, "s"))
		return read_string(rewriter, fields) ? NULL : ht_damaged_record(word);
	if (ht_slice_is(word, "i"))
		return rewrite_ip(rewriter, word, fields);
	if (ht_slice_is(word, "#module"))
		return rewrite_module(rewriter, word, fields);
	if (ht_slice_is(word, "#unload")) {
		if (!ht_cursor_hex(fields, &start))
			return ht_damaged_record(word);
		ht_namer_remove_module(base->namer, start, &base->out);
	} else if (!ht_slice_is(word, "#unnamed")) {
		ht_rewriter_copy(base, word, fields);
	}
	return NULL;
}

static void destroy(struct ht_rewriter *base)
{
	struct interpreted_rewriter *rewriter = (struct interpreted_rewriter *)base;
	ht_text_deinit(&rewriter->strings);
	ht_text_deinit(&rewriter->path);
	ht_named_frames_deinit(&rewriter->recorded);
	free(rewriter->string_starts.items);
}

struct ht_rewriter *ht_interpreted_rewriter_create(void)
{
	struct interpreted_rewriter *rewriter = ht_new(struct interpreted_rewriter, 1);
	rewriter->base = (struct ht_rewriter){ .rewrite = rewrite, .destroy = destroy };
	return &rewriter->base;
}
