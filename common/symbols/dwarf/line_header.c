#include "common/symbols/dwarf/line_header.h"

#include <dwarf.h>
#include <stdlib.h>

#include "common/symbols/dwarf/cursor.h"
#include "common/symbols/dwarf/source_path.h"

#define LENGTH_OF_64_BIT_FORMAT 0xffffffff

struct line_header_parser {
	struct ht_dwarf_cursor cursor;
	const struct ht_dwarf_view *view;
	size_t offset_size;
};

struct form_value {
	uint64_t number;
	const char *string;
};

static const char *string_in(struct line_header_parser *parser, enum ht_dwarf_section section)
{
	uint64_t offset = ht_dwarf_fixed(&parser->cursor, parser->offset_size);
	return (const char *)ht_bytes_slice(parser->view->sections[section], offset, 1).data;
}

static struct form_value read_value(struct line_header_parser *parser, uint64_t form)
{
	struct ht_dwarf_cursor *cursor = &parser->cursor;
	switch (form) {
	case DW_FORM_string:
		return (struct form_value){ .string = ht_dwarf_string(cursor) };
	case DW_FORM_line_strp:
		return (struct form_value){ .string = string_in(parser, HT_DWARF_LINE_STR) };
	case DW_FORM_strp:
		return (struct form_value){ .string = string_in(parser, HT_DWARF_STR) };
	case DW_FORM_udata:
		return (struct form_value){ .number = ht_dwarf_leb128(cursor, false) };
	case DW_FORM_data1:
		return (struct form_value){ .number = ht_dwarf_fixed(cursor, 1) };
	case DW_FORM_data2:
		return (struct form_value){ .number = ht_dwarf_fixed(cursor, 2) };
	case DW_FORM_data4:
		return (struct form_value){ .number = ht_dwarf_fixed(cursor, 4) };
	case DW_FORM_data8:
		return (struct form_value){ .number = ht_dwarf_fixed(cursor, 8) };
	case DW_FORM_data16:
		ht_dwarf_skip(cursor, 16);
		break;
	case DW_FORM_block:
		ht_dwarf_skip(cursor, ht_dwarf_leb128(cursor, false));
		break;
	default:
		cursor->failed = true;
	}
	return (struct form_value){ 0 };
}

static void add_file(struct line_header_parser *parser, struct ht_line_files *files,
		     struct ht_line_file file)
{
	if (!parser->cursor.failed && !ht_array_push(&files->list, file))
		parser->cursor.failed = true;
}

/* From version 5, a list begins by describing its own fields. */
static void read_described_list(struct line_header_parser *parser, struct ht_line_files *files)
{
	struct ht_dwarf_cursor *cursor = &parser->cursor;
	uint64_t field_count = ht_dwarf_fixed(cursor, 1);
	const struct ht_dwarf_cursor description = *cursor;
	for (uint64_t i = 0; i < 2 * field_count; i++)
		ht_dwarf_leb128(cursor, false);

	for (uint64_t count = ht_dwarf_leb128(cursor, false);
	     count && field_count && !cursor->failed; count--) {
		struct ht_dwarf_cursor fields = description;
		struct ht_line_file file = { 0 };
		for (uint64_t i = 0; i < field_count; i++) {
			uint64_t meaning = ht_dwarf_leb128(&fields, false);
			struct form_value value =
				read_value(parser, ht_dwarf_leb128(&fields, false));
			if (meaning == DW_LNCT_path)
				file.name = value.string;
			else if (meaning == DW_LNCT_directory_index)
				file.directory = value.number;
		}
		add_file(parser, files, file);
	}
}

/* Before version 5, entries count from 1 and an empty name ends the list. */
static void read_plain_list(struct line_header_parser *parser, struct ht_line_files *files,
			    bool has_details)
{
	struct ht_dwarf_cursor *cursor = &parser->cursor;
	add_file(parser, files, (struct ht_line_file){ 0 });
	for (const char *name; (name = ht_dwarf_string(cursor))[0];) {
		struct ht_line_file file = { .name = name };
		if (has_details) {
			file.directory = ht_dwarf_leb128(cursor, false);
			ht_dwarf_leb128(cursor, false); /* Time. */
			ht_dwarf_leb128(cursor, false); /* Size. */
		}
		add_file(parser, files, file);
	}
}

static void parse(struct line_header_parser *parser, struct ht_line_header *header)
{
	struct ht_dwarf_cursor *cursor = &parser->cursor;
	uint64_t length = ht_dwarf_fixed(cursor, parser->offset_size = 4);
	if (length == LENGTH_OF_64_BIT_FORMAT)
		length = ht_dwarf_fixed(cursor, parser->offset_size = 8);
	if (length > (size_t)(cursor->end - cursor->at))
		return;
	cursor->end = cursor->at + length;

	uint64_t version = ht_dwarf_fixed(cursor, 2);
	if (version < 2 || version > 5)
		return;
	if (version == 5)
		ht_dwarf_skip(cursor, 2); /* The sizes of addresses and segments. */
	uint64_t header_length = ht_dwarf_fixed(cursor, parser->offset_size);
	struct ht_bytes rest = { cursor->at, (size_t)(cursor->end - cursor->at) };
	header->instruction_size = (uint8_t)ht_dwarf_fixed(cursor, 1);
	ht_dwarf_skip(cursor, version >= 4 ? 2 : 1); /* Operations per instruction, and is_stmt. */
	header->line_base = (int8_t)ht_dwarf_fixed(cursor, 1);
	header->line_range = (uint8_t)ht_dwarf_fixed(cursor, 1);
	header->opcode_base = (uint8_t)ht_dwarf_fixed(cursor, 1);
	header->operand_counts = cursor->at;
	if (!header->line_range || !header->opcode_base ||
	    !ht_dwarf_skip(cursor, header->opcode_base - 1u))
		return;

	if (version == 5) {
		read_described_list(parser, &header->directories);
		read_described_list(parser, &header->files);
	} else {
		read_plain_list(parser, &header->directories, false);
		read_plain_list(parser, &header->files, true);
	}
	if (!cursor->failed)
		header->program = ht_bytes_slice(rest, header_length, SIZE_MAX);
}

void ht_line_header_init(struct ht_line_header *header, const struct ht_dwarf_view *view,
			 uint64_t offset, const char *build_directory)
{
	*header = (struct ht_line_header){ .build_directory = build_directory };
	struct ht_bytes bytes = ht_bytes_slice(view->sections[HT_DWARF_LINE], offset, SIZE_MAX);
	if (!bytes.size)
		return;
	struct line_header_parser parser = {
		.cursor = { bytes.data, bytes.data + bytes.size, false }, .view = view
	};
	parse(&parser, header);
	if (!build_directory && header->directories.list.count)
		header->build_directory = header->directories.list.items[0].name;
}

void ht_line_header_deinit(struct ht_line_header *header)
{
	for (size_t i = 0; i < header->files.list.count; i++)
		free(header->files.list.items[i].path);
	free(header->files.list.items);
	free(header->directories.list.items);
}

const char *ht_line_header_path(struct ht_line_header *header, uint64_t number)
{
	if (number >= header->files.list.count)
		return NULL;
	struct ht_line_file *file = &header->files.list.items[number];
	if (file->path || !file->name || !file->name[0] ||
	    file->directory >= header->directories.list.count)
		return file->path;

	/* Directory 0 repeats the build directory, so a relative one must not be joined to it. */
	const char *directory = header->directories.list.items[file->directory].name;
	if (!file->directory && directory && directory[0] != '/')
		directory = NULL;
	file->path = ht_source_path(header->build_directory, directory, file->name);
	return file->path;
}
