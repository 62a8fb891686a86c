#include "common/format/emit.h"

#include "common/format/emit_hot.h"
#include "common/format/table.h"

static void append_number(struct ht_text *out, char separator, uint64_t number)
{
	if (!ht_text_reserve(out, HT_HOT_RECORD_ROOM))
		return;
	char *at = out->bytes + out->length;
	*at = separator;
	out->length = (size_t)(ht_hex_put(at + 1, number) - out->bytes);
}

static void append_word(struct ht_text *out, struct ht_slice word)
{
	ht_text_append(out, " ", 1);
	ht_text_append(out, word.bytes, word.length);
}

static void append_identity(struct ht_text *out, const struct ht_module_identity *identity)
{
	ht_text_append(out, " ", 1);
	for (size_t i = 0; i < identity->build_id_size; i++)
		ht_text_append(out, ht_three_hex_digits[identity->build_id[i]] + 1, 2);
	if (identity->build_id_size)
		return;
	if (identity->load_size)
		append_number(out, '-', identity->load_size);
	else
		ht_text_append(out, "-", 1);
}

/* A lone frame without a file is written as its function alone, as heaptrack does it. */
static void append_frames(struct ht_text *out, const struct ht_frame_list *frames)
{
	for (size_t i = 0; i < frames->count; i++) {
		const struct ht_frame_fields *frame = &frames->items[i];
		append_number(out, ' ', frame->function);
		if (frame->file || frames->count > 1) {
			append_number(out, ' ', frame->file);
			append_number(out, ' ', frame->line);
		}
	}
}

static void append_segments(struct ht_text *out, const struct ht_segment_list *segments)
{
	for (size_t i = 0; i < segments->count; i++) {
		append_number(out, ' ', segments->items[i].address);
		append_number(out, ' ', segments->items[i].size);
	}
}

static void append_field(struct ht_text *out, const struct ht_field_layout *field,
			 const void *value)
{
	const struct ht_slice *text = value;
	switch (field->kind) {
	case HT_FIELD_CHOICE:
		append_word(out, ht_slice_of(field->words[*(const unsigned *)value]));
		break;
	case HT_FIELD_WORD:
		append_word(out, *text);
		break;
	case HT_FIELD_TEXT:
		ht_text_append(out, " ", 1);
		if (text->length)
			ht_text_append_printable(out, text->bytes, text->length);
		break;
	case HT_FIELD_STRING:
	case HT_FIELD_PATH:
	case HT_FIELD_MODULE_NAME:
		append_number(out, ' ', text->length);
		append_word(out, *text);
		break;
	case HT_FIELD_IDENTITY:
		append_identity(out, value);
		break;
	case HT_FIELD_FRAMES:
		append_frames(out, value);
		break;
	case HT_FIELD_SEGMENTS:
		append_segments(out, value);
		break;
	default:
		append_number(out, ' ', *(const uint64_t *)value);
	}
}

/* Whether this field and all that follow it can be left out. */
static bool is_rest_omitted(const struct ht_field_layout *field, const struct ht_record *record)
{
	for (; field->flags & HT_FIELD_OMITTED_IF_ZERO; field++) {
		const void *value = (const char *)record + field->offset;
		if (field->kind == HT_FIELD_TEXT ? ((const struct ht_slice *)value)->length
						 : *(const uint64_t *)value)
			return false;
	}
	return field->kind == HT_FIELD_NONE;
}

void ht_record_emit(struct ht_text *out, const struct ht_record *record)
{
	const struct ht_record_layout *layout = &ht_record_layouts[record->type];
	size_t start = out->length;
	ht_text_append(out, layout->tag, strlen(layout->tag));
	for (const struct ht_field_layout *field = layout->fields; !is_rest_omitted(field, record);
	     field++)
		append_field(out, field, (const char *)record + field->offset);
	/* Turbopack's reader panics on a line of one byte. */
	if (out->length == start + 1)
		ht_text_append(out, " ", 1);
	ht_text_append(out, "\n", 1);
}
