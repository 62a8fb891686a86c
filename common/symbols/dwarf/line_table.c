#include "common/symbols/dwarf/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

#include "common/symbols/dwarf/cursor.h"

#define ROWS_PER_CHECKPOINT 64

enum line_step {
	STEP_NOTHING,
	STEP_ROW,
	STEP_SEQUENCE_END,
	STEP_PROGRAM_END,
};

static enum line_step run_extended_opcode(struct ht_dwarf_cursor *cursor, struct ht_line_row *row)
{
	uint64_t size = ht_dwarf_leb128(cursor, false);
	struct ht_dwarf_cursor operation = *cursor;
	if (!size || !ht_dwarf_skip(cursor, size))
		return STEP_NOTHING;
	uint64_t opcode = ht_dwarf_fixed(&operation, 1);
	if (opcode == DW_LNE_set_address && size - 1 <= sizeof(row->address))
		row->address = ht_dwarf_fixed(&operation, size - 1);
	return opcode == DW_LNE_end_sequence ? STEP_SEQUENCE_END : STEP_NOTHING;
}

static enum line_step run_opcode(const struct ht_line_header *header,
				 struct ht_dwarf_cursor *cursor, struct ht_line_row *row)
{
	unsigned opcode = (unsigned)ht_dwarf_fixed(cursor, 1);
	uint64_t unit = header->instruction_size;
	if (opcode >= header->opcode_base) {
		unsigned advance = opcode - header->opcode_base;
		row->address += advance / header->line_range * unit;
		row->line += (uint32_t)header->line_base + advance % header->line_range;
		return STEP_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended_opcode(cursor, row);
	case DW_LNS_copy:
		return STEP_ROW;
	case DW_LNS_advance_pc:
		row->address += ht_dwarf_leb128(cursor, false) * unit;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)ht_dwarf_leb128(cursor, true);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)ht_dwarf_leb128(cursor, false);
		break;
	case DW_LNS_const_add_pc:
		row->address += (255u - header->opcode_base) / header->line_range * unit;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += ht_dwarf_fixed(cursor, 2);
		break;
	default:
		for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
			ht_dwarf_leb128(cursor, false);
	}
	return STEP_NOTHING;
}

static enum line_step next_row(const struct ht_line_header *header, struct ht_line_row *row)
{
	struct ht_dwarf_cursor cursor = { row->next, header->program.data + header->program.size,
					  false };
	enum line_step step = STEP_NOTHING;
	while (step == STEP_NOTHING && cursor.at < cursor.end)
		step = run_opcode(header, &cursor, row);
	row->next = cursor.at;
	return step == STEP_NOTHING || cursor.failed ? STEP_PROGRAM_END : step;
}

/* Returns where the next sequence begins, or NULL after the last. */
static const uint8_t *index_sequence(struct ht_line_table *lines, const uint8_t *start,
				     uint64_t code_start)
{
	struct ht_line_row row = { .file = 1, .line = 1, .next = start };
	enum line_step step = next_row(&lines->header, &row);
	bool is_discarded = row.address < code_start || row.address > INT64_MAX;
	while (step == STEP_ROW) {
		struct ht_line_row checkpoint = row;
		for (int i = 0; i < ROWS_PER_CHECKPOINT && step == STEP_ROW; i++)
			step = next_row(&lines->header, &row);
		if (!is_discarded && ht_array_push(&lines->checkpoints, checkpoint))
			ht_intervals_add(&lines->ranges, checkpoint.address, row.address,
					 (uint32_t)lines->checkpoints.count - 1);
	}
	return step == STEP_SEQUENCE_END ? row.next : NULL;
}

void ht_line_table_init(struct ht_line_table *lines, const struct ht_dwarf_view *view,
			Dwarf_Die *root, uint64_t code_start)
{
	*lines = (struct ht_line_table){ 0 };
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) != 0)
		return;
	ht_line_header_init(&lines->header, view, offset,
			    dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute)));
	for (const uint8_t *at = lines->header.program.data; at;)
		at = index_sequence(lines, at, code_start);
	ht_intervals_sort(&lines->ranges);
}

void ht_line_table_deinit(struct ht_line_table *lines)
{
	ht_line_header_deinit(&lines->header);
	free(lines->checkpoints.items);
	ht_intervals_deinit(&lines->ranges);
}

bool ht_line_table_find(const struct ht_line_table *lines, uint64_t address,
			struct ht_line_row *ret)
{
	const struct ht_interval *range = ht_intervals_find(&lines->ranges, address);
	if (!range)
		return false;
	struct ht_line_row row = lines->checkpoints.items[range->value];
	do
		*ret = row;
	while (next_row(&lines->header, &row) == STEP_ROW && row.address <= address);
	return true;
}
