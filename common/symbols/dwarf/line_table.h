/*
 * One unit's line table. libdw expands and sorts every row, which for a large unit takes more
 * time and memory than all other naming, and mixes in the rows of code that the linker discarded.
 * This keeps a checkpoint every few dozen rows and reruns the table's program from the nearest.
 */
#pragma once

#include "common/symbols/dwarf/line_header.h"
#include "common/symbols/elf/intervals.h"

struct ht_line_row {
	uint64_t address;
	uint32_t file;
	uint32_t line;
	const uint8_t *next; /* The next opcode of the table's program. */
};

/* A zeroed table is empty. */
struct ht_line_table {
	struct ht_line_header header;
	HT_ARRAY(struct ht_line_row) checkpoints;
	struct ht_intervals ranges; /* The values index `checkpoints`. */
};

void ht_line_table_init(struct ht_line_table *lines, const struct ht_dwarf_view *view,
			Dwarf_Die *root, uint64_t code_start);
void ht_line_table_deinit(struct ht_line_table *lines);

bool ht_line_table_find(const struct ht_line_table *lines, uint64_t address,
			struct ht_line_row *ret);
