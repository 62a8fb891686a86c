#include "preload/writer/output/earlier_names.h"

#include "common/base/range_map.h"
#include "common/format/decode.h"
#include "common/format/emit.h"
#include "preload/writer/base/failure.h"

struct earlier_module {
	struct ht_range range; /* Its tag is its index plus 1. */
	const char *line;
};

struct earlier_address {
	struct ht_cursor fields;
	uint32_t module; /* A tag, or 0. */
	bool is_inferred;
};

struct ht_earlier_names {
	struct ht_text text;
	struct ht_decoder decoder;
	HT_ARRAY(struct ht_slice) strings; /* This and the next are by number. */
	HT_ARRAY(struct earlier_address) addresses;
	HT_ARRAY(struct earlier_module) modules;
	struct ht_range_map loaded;    /* The modules at the end of the earlier part. */
	struct ht_range_map announced; /* The modules that a reader of the new part has. */
	struct ht_named_frames frames;
};

static const char *line_after(const char *line)
{
	return (const char *)rawmemchr(line, '\n') + 1;
}

static void copy_line(const char *line, struct ht_text *out)
{
	ht_text_append(out, line, (size_t)(line_after(line) - line));
}

static uint32_t tag_at(const struct ht_range_map *modules, uint64_t address)
{
	const struct ht_range *range = ht_range_map_next(modules, address);
	return range && range->start <= address ? range->tag : 0;
}

/* Removes the whole of each module that overlaps the range. */
static void remove_modules(struct ht_range_map *modules, uint64_t start, uint64_t end)
{
	struct ht_range removed;
	for (const struct ht_range *range;
	     (range = ht_range_map_next(modules, start)) && range->start < end;)
		ht_range_map_take(modules, range->start, range->end, &removed);
}

static void place_module(struct ht_range_map *modules, struct ht_range range)
{
	remove_modules(modules, range.start, range.end);
	ht_range_map_add(modules, range);
	ht_check_memory(!modules->failed);
}

static void index_module(struct ht_earlier_names *names, const char *line,
			 const struct ht_module_record *record)
{
	struct ht_range range = { .start = record->start,
				  .end = record->end,
				  .tag = (uint32_t)names->modules.count + 1 };
	if (range.start >= range.end)
		return;
	ht_check_memory(ht_array_push(&names->modules, (struct earlier_module){ range, line }));
	place_module(&names->loaded, range);
}

static void index_lines(struct ht_earlier_names *names, struct ht_text *out)
{
	const char *end = names->text.bytes + names->text.length;
	bool is_inferred = false;
	for (const char *line = names->text.bytes; line != end; line = line_after(line)) {
		struct ht_cursor cursor = { line };
		enum ht_record_type type =
			ht_record_type_of(&names->decoder, ht_cursor_word(&cursor));
		struct earlier_address address = { cursor, .is_inferred = is_inferred };
		struct ht_record record;
		ht_check(ht_record_decode(&names->decoder, type, &cursor, &record));
		is_inferred = type == HT_RECORD_INFERRED;
		if (type == HT_RECORD_STRING) {
			ht_check_memory(ht_array_push(&names->strings, record.string));
		} else if (type == HT_RECORD_IP) {
			address.module = tag_at(&names->loaded, record.ip.address);
			ht_check_memory(ht_array_push(&names->addresses, address));
		} else if (type == HT_RECORD_MODULE) {
			index_module(names, line, &record.module);
		} else if (type == HT_RECORD_UNLOAD) {
			remove_modules(&names->loaded, record.unload_start,
				       record.unload_start + 1);
		} else if (type == HT_RECORD_WARNING) {
			copy_line(line, out);
		}
	}
}

struct ht_earlier_names *ht_earlier_names_open(struct ht_text *text, struct ht_text *out)
{
	struct ht_earlier_names *names = calloc(1, sizeof(*names));
	ht_check_memory(names && !text->failed);
	names->text = *text;
	*text = (struct ht_text){ 0 };
	ht_decoder_init(&names->decoder, false);
	names->decoder.format = HT_FORMAT_VERSION;
	ht_check_memory(ht_array_push(&names->strings, (struct ht_slice){ 0 }) &&
			ht_array_push(&names->addresses, (struct earlier_address){ 0 }));
	if (names->text.length)
		index_lines(names, out);
	/* The namer takes C strings, so each ends where its line did. */
	for (size_t i = 1; i < names->strings.count; i++) {
		struct ht_slice string = names->strings.items[i];
		names->text.bytes[(size_t)(string.bytes - names->text.bytes) + string.length] =
			'\0';
	}
	return names;
}

static void announce(struct ht_earlier_names *names, uint32_t tag, struct ht_text *out)
{
	const struct earlier_module *module = &names->modules.items[tag - 1];
	if (tag_at(&names->announced, module->range.start) == tag)
		return;
	place_module(&names->announced, module->range);
	copy_line(module->line, out);
}

static bool is_alias(const struct ht_earlier_names *names, const char *line)
{
	const char *tag = ht_record_layouts[HT_RECORD_ALIAS].tag;
	return line != names->text.bytes + names->text.length &&
	       strncmp(line, tag, strlen(tag)) == 0;
}

void ht_earlier_names_repeat(struct ht_earlier_names *names, uint64_t number,
			     struct ht_namer *namer, struct ht_text *out)
{
	struct earlier_address address = names->addresses.items[number];
	if (address.module)
		announce(names, address.module, out);
	struct ht_record record;
	ht_check(ht_record_decode(&names->decoder, HT_RECORD_IP, &address.fields, &record));

	const struct ht_slice *strings = names->strings.items;
	ht_named_frames_clear(&names->frames);
	names->frames.is_demangled = true;
	for (size_t i = 0; i < record.ip.frames.count; i++) {
		const struct ht_frame_fields *frame = &record.ip.frames.items[i];
		ht_check_memory(ht_named_frames_push(
			&names->frames,
			(struct ht_named_frame){ .function = strings[frame->function].bytes,
						 .file = strings[frame->file].bytes,
						 .line = (uint32_t)frame->line,
						 .is_inferred = address.is_inferred }));
	}
	struct ht_slice path = strings[record.ip.module];
	uint32_t module = ht_namer_add_string(namer, path.bytes, path.length, out);
	ht_check(ht_namer_add_frames(namer, record.ip.address, module, &names->frames, out));
	for (const char *line = line_after(address.fields.at); is_alias(names, line);
	     line = line_after(line))
		copy_line(line, out);
}

void ht_earlier_names_close(struct ht_earlier_names *names, struct ht_text *out)
{
	for (const struct ht_range *range = ht_range_map_next(&names->announced, 0); range;
	     range = ht_range_map_next(&names->announced, range->end))
		if (tag_at(&names->loaded, range->start) != range->tag)
			ht_record_emit(out, &(struct ht_record){ HT_RECORD_UNLOAD,
								 .unload_start = range->start });
	for (const struct ht_range *range = ht_range_map_next(&names->loaded, 0); range;
	     range = ht_range_map_next(&names->loaded, range->end))
		announce(names, range->tag, out);

	ht_text_deinit(&names->text);
	ht_decoder_deinit(&names->decoder);
	ht_range_map_deinit(&names->loaded);
	ht_range_map_deinit(&names->announced);
	ht_named_frames_deinit(&names->frames);
	free(names->strings.items);
	free(names->addresses.items);
	free(names->modules.items);
	free(names);
}
