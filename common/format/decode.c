#include "common/format/decode.h"

#include <inttypes.h>

/* A tag's first letter. The top bit tells `#stack` from `s`. */
static uint8_t initial_of(struct ht_slice tag)
{
	return (uint8_t)(tag.length > 1 ? tag.bytes[1] | 0x80 : tag.bytes[0]);
}

void ht_decoder_init(struct ht_decoder *decoder, bool is_raw)
{
	*decoder = (struct ht_decoder){ .thread = 1 };
	for (size_t series = 0; series < HT_SERIES_COUNT; series++)
		decoder->next_index[series] = series != HT_SERIES_ALLOCATION_INFOS;
	memset(decoder->first_row, HT_RECORD_UNKNOWN, sizeof(decoder->first_row));
	for (unsigned type = 0; type < HT_RECORD_UNKNOWN; type++) {
		uint8_t *first =
			&decoder->first_row[initial_of(ht_slice_of(ht_record_layouts[type].tag))];
		if (*first == HT_RECORD_UNKNOWN || (is_raw && ht_record_is_raw(type)))
			*first = (uint8_t)type;
	}
}

void ht_decoder_deinit(struct ht_decoder *decoder)
{
	free(decoder->frames.items);
	free(decoder->segments.items);
}

enum ht_record_type ht_record_type_of(const struct ht_decoder *decoder, struct ht_slice tag)
{
	if (!tag.length)
		return HT_RECORD_UNKNOWN;
	enum ht_record_type type = decoder->first_row[initial_of(tag)];
	if (tag.length == 1 && !(tag.bytes[0] & 0x80))
		return type;
	while (type < HT_RECORD_UNKNOWN && (ht_record_layouts[type].tag[1] != tag.bytes[1] ||
					    !ht_slice_is(tag, ht_record_layouts[type].tag)))
		type++;
	return type;
}

struct ht_error *ht_stack_too_deep(void)
{
	return ht_error_create("a stack is deeper than the limit of %u frames",
			       HT_MAX_STACK_FRAMES);
}

static struct ht_error *expected(const char *what)
{
	return ht_error_create("expected %s as a hexadecimal number; the file is damaged", what);
}

static inline struct ht_error *take_number(struct ht_cursor *cursor, const char *what,
					   uint64_t most, uint64_t *ret)
{
	if (!ht_cursor_hex(cursor, ret))
		return expected(what);
	if (*ret > most)
		return ht_error_create("%s of 0x%" PRIx64 " is over the limit of 0x%" PRIx64, what,
				       *ret, most);
	return NULL;
}

static inline struct ht_error *take_index(struct ht_cursor *cursor, const char *what, size_t count,
					  uint64_t *ret)
{
	if (!ht_cursor_hex(cursor, ret))
		return expected(what);
	if (*ret >= count)
		return ht_error_create("%s of 0x%" PRIx64 " is not defined; the file is damaged",
				       what, *ret);
	return NULL;
}

static struct ht_error *take_thread(struct ht_cursor *cursor, const char *what, uint64_t *ret)
{
	if (!ht_cursor_hex(cursor, ret))
		return expected(what);
	if (*ret > UINT32_MAX)
		return ht_error_create("a thread number is over the limit of 32 bits");
	return NULL;
}

static unsigned take_choice(struct ht_cursor *cursor, const struct ht_field_layout *field)
{
	struct ht_slice word = ht_cursor_word(cursor);
	for (unsigned choice = 0; field->words[choice]; choice++)
		if (word.bytes[0] == field->words[choice][0] &&
		    ht_slice_is(word, field->words[choice]))
			return choice;
	return field->fallback;
}

static struct ht_error *too_short(void)
{
	return ht_error_create("a string is shorter than its length; the file is damaged");
}

/* The string runs to the end of the line, since someone who edits it does not update its length. */
static struct ht_error *take_string(const struct ht_decoder *decoder, struct ht_cursor *cursor,
				    const char *what, struct ht_slice *ret)
{
	uint64_t length = 0;
	if (decoder->format >= HT_FIRST_SIZED_FORMAT && !ht_cursor_hex(cursor, &length))
		return expected(what);
	const char *separator = cursor->at;
	*ret = ht_cursor_rest(cursor);
	return length && length >= (size_t)(cursor->at - separator) ? too_short() : NULL;
}

/* A length, and exactly the bytes that it covers. */
static struct ht_error *take_sized(struct ht_cursor *cursor, const char *what, struct ht_slice *ret)
{
	uint64_t length;
	if (!ht_cursor_hex(cursor, &length))
		return expected(what);
	const char *start = cursor->at + (*cursor->at == ' ');
	if (length > (size_t)((const char *)rawmemchr(start, '\n') - start))
		return too_short();
	*ret = (struct ht_slice){ start, (size_t)length };
	cursor->at = start + length;
	return NULL;
}

/*
 * A module's name without a length may hold spaces. It ends where the rest of the line is a bias
 * and pairs of numbers, or is empty.
 */
static struct ht_slice take_unsized_name(struct ht_cursor *cursor)
{
	struct ht_slice name = ht_cursor_word(cursor);
	for (;;) {
		struct ht_cursor rest = *cursor;
		uint64_t number;
		size_t count = 0;
		while (ht_cursor_hex(&rest, &number))
			count++;
		if (ht_cursor_at_end(&rest) && (count % 2 || !count))
			return name;
		if (!ht_cursor_at_end(&rest))
			*cursor = rest;
		ht_cursor_word(cursor);
		name.length = (size_t)(cursor->at - name.bytes);
	}
}

static struct ht_error *take_path(const struct ht_decoder *decoder, struct ht_cursor *cursor,
				  const struct ht_field_layout *field, struct ht_slice *ret)
{
	if (decoder->format >= HT_FIRST_SIZED_FORMAT)
		return take_sized(cursor, field->what, ret);
	*ret = field->kind == HT_FIELD_PATH ? ht_cursor_rest(cursor) : take_unsized_name(cursor);
	return NULL;
}

/* Returns -1 unless two hex digits are there. */
static int hex_byte(const char *at)
{
	unsigned high = ht_byte_class(at);
	return high < 16 && ht_byte_class(at + 1) < 16 ? (int)(high << 4 | ht_byte_class(at + 1))
						       : -1;
}

static struct ht_error *take_identity(struct ht_decoder *decoder, struct ht_cursor *cursor,
				      const char *what, struct ht_module_identity *ret)
{
	struct ht_slice word = ht_cursor_word(cursor);
	*ret = (struct ht_module_identity){ .build_id = decoder->build_id };
	if (ht_slice_is(word, "-"))
		return NULL;
	if (word.bytes[0] == '-')
		return take_number(&(struct ht_cursor){ word.bytes + 1 }, what, UINT64_MAX,
				   &ret->load_size);
	if (!word.length || word.length > 2 * sizeof(decoder->build_id))
		return expected(what);
	for (size_t at = 0; at < word.length; at += 2) {
		int byte = hex_byte(word.bytes + at);
		if (byte < 0)
			return expected(what);
		decoder->build_id[ret->build_id_size++] = (uint8_t)byte;
	}
	return NULL;
}

/* The last frame may lack its line, or its file and line. */
static struct ht_error *take_frames(struct ht_decoder *decoder, struct ht_cursor *cursor,
				    const char *what, struct ht_frame_list *ret)
{
	size_t strings = decoder->next_index[HT_SERIES_STRINGS];
	decoder->frames.count = 0;
	while (!ht_cursor_at_end(cursor)) {
		if (decoder->frames.count == HT_MAX_STACK_FRAMES)
			return ht_stack_too_deep();
		struct ht_frame_fields frame = { 0 };
		struct ht_error *error = take_index(cursor, what, strings, &frame.function);
		if (!error && !ht_cursor_at_end(cursor))
			error = take_index(cursor, what, strings, &frame.file);
		if (!error && !ht_cursor_at_end(cursor))
			error = take_number(cursor, "a line number", UINT64_MAX, &frame.line);
		if (error)
			return error;
		if (frame.line > INT32_MAX)
			frame.line = 0;
		if (!ht_array_push(&decoder->frames, frame))
			return &ht_no_memory;
	}
	*ret = (struct ht_frame_list){ decoder->frames.items, decoder->frames.count };
	return NULL;
}

static struct ht_error *take_segments(struct ht_decoder *decoder, struct ht_cursor *cursor,
				      const char *what, struct ht_segment_list *ret)
{
	decoder->segments.count = 0;
	while (!ht_cursor_at_end(cursor)) {
		struct ht_segment_fields segment;
		if (!ht_cursor_hex(cursor, &segment.address) ||
		    !ht_cursor_hex(cursor, &segment.size))
			return expected(what);
		if (!ht_array_push(&decoder->segments, segment))
			return &ht_no_memory;
	}
	*ret = (struct ht_segment_list){ decoder->segments.items, decoder->segments.count };
	return NULL;
}

static struct ht_error *take_field(struct ht_decoder *decoder, struct ht_cursor *cursor,
				   const struct ht_field_layout *field, void *value)
{
	const char *what = field->what;
	struct ht_error *error = NULL;
	switch (field->kind) {
	case HT_FIELD_NONE:
		break;
	case HT_FIELD_NUMBER:
		return take_number(cursor, what, field->most, value);
	case HT_FIELD_INDEX:
		return take_index(cursor, what, decoder->next_index[field->series], value);
	case HT_FIELD_PAGES:
		return take_number(cursor, what,
				   field->most / (decoder->page_size ? decoder->page_size : 1),
				   value);
	case HT_FIELD_RESERVED:
		error = take_number(cursor, what, field->most, value);
		if (!error)
			decoder->reserved = *(const uint64_t *)value;
		break;
	case HT_FIELD_PART:
		return take_number(cursor, what, decoder->reserved, value);
	case HT_FIELD_THREAD:
		error = take_thread(cursor, what, value);
		if (!error)
			decoder->thread = (uint32_t) * (const uint64_t *)value;
		break;
	case HT_FIELD_OWNER:
		return take_thread(cursor, what, value);
	case HT_FIELD_CHOICE:
		*(unsigned *)value = take_choice(cursor, field);
		break;
	case HT_FIELD_WORD:
		*(struct ht_slice *)value = ht_cursor_word(cursor);
		break;
	case HT_FIELD_TEXT:
		*(struct ht_slice *)value = ht_cursor_rest(cursor);
		break;
	case HT_FIELD_STRING:
		return take_string(decoder, cursor, what, value);
	case HT_FIELD_PATH:
	case HT_FIELD_MODULE_NAME:
		return take_path(decoder, cursor, field, value);
	case HT_FIELD_IDENTITY:
		return take_identity(decoder, cursor, what, value);
	case HT_FIELD_FRAMES:
		return take_frames(decoder, cursor, what, value);
	case HT_FIELD_SEGMENTS:
		return take_segments(decoder, cursor, what, value);
	}
	return error;
}

/* Handles a number that need not be there. Returns false if the field must be read as usual. */
static bool take_default(const struct ht_decoder *decoder, struct ht_cursor *cursor,
			 const struct ht_field_layout *field, uint64_t *ret)
{
	if (field->flags & HT_FIELD_UNCHECKED) {
		*ret = 0;
		ht_cursor_hex(cursor, ret);
		return true;
	}
	bool is_ignored = field->flags & HT_FIELD_EXTENSION && !decoder->is_heaptrace;
	if (!is_ignored && !ht_cursor_at_end(cursor))
		return false;
	bool is_thread = field->kind == HT_FIELD_THREAD || field->kind == HT_FIELD_OWNER;
	*ret = is_thread ? decoder->thread : field->fallback;
	return true;
}

struct ht_error *ht_record_decode(struct ht_decoder *decoder, enum ht_record_type type,
				  struct ht_cursor *fields, struct ht_record *ret)
{
	const struct ht_record_layout *layout = &ht_record_layouts[type];
	ret->type = type;
	decoder->sound_fields = 0;
	for (const struct ht_field_layout *field = layout->fields; field->kind; field++) {
		void *value = (char *)ret + field->offset;
		if (!(field->flags & (HT_FIELD_OPTIONAL | HT_FIELD_UNCHECKED)) ||
		    !take_default(decoder, fields, field, value)) {
			struct ht_error *error = take_field(decoder, fields, field, value);
			if (error)
				return error;
		}
		decoder->sound_fields++;
		if (field->kind == HT_FIELD_MODULE_NAME &&
		    ht_slice_is(ret->raw_module.name, HT_RAW_MODULE_RESET))
			break;
	}
	if (type == HT_RECORD_SYSTEM)
		decoder->page_size = ret->system.page_size;
	return layout->series ? ht_check_record_count(++decoder->next_index[layout->series]) : NULL;
}

/* Escaping leaves a backslash as it is, so only the bytes that it would escape are restored. */
void ht_unescape(struct ht_slice text, struct ht_text *out)
{
	out->length = 0;
	for (const char *at = text.bytes; at < text.bytes + text.length;) {
		int byte = at[0] == '\\' && at[1] == 'x' ? hex_byte(at + 2) : -1;
		bool is_escape = byte > 0 && (byte < ' ' || byte > '~');
		ht_text_append(out, is_escape ? &(char){ (char)byte } : at, 1);
		at += is_escape ? strlen("\\xNN") : 1;
	}
}
