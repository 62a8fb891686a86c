/* A file's DWARF units, each indexed when it is first needed. */
#pragma once

#include "common/symbols/dwarf/line_table.h"
#include "common/symbols/dwarf/scopes.h"
#include "common/symbols/dwarf/split.h"

struct ht_unit {
	struct ht_scopes scopes;
	struct ht_line_table lines;
	bool has_lines;
	struct ht_split_unit *split;
};

struct ht_units {
	struct ht_dwarf_view view;
	struct ht_elf_file *supplement; /* The file into which dwz moved shared entries. */
	struct ht_dwarf_view supplement_view;
	struct ht_split_source split_source;
	uint64_t code_start;
	bool has_all_ranges;
	struct ht_intervals ranges; /* The values index `roots`. */
	HT_ARRAY(Dwarf_Off) roots;
	struct ht_index_map by_libdw_unit; /* From a Dwarf_CU to its place in `indexed`, from 1. */
	HT_ARRAY(struct ht_unit *) indexed;
};

/* Borrows its arguments. Returns NULL if file has no usable DWARF. */
struct ht_units *ht_units_open(struct ht_elf_file *file, const struct ht_symbol_search *search,
			       const char *binary_path);
void ht_units_close(struct ht_units *units); /* NULL is allowed. */

/* The unit with the code at address, with its lines, or NULL. */
struct ht_unit *ht_units_at(struct ht_units *units, uint64_t address);
/* The unit that holds an entry, or NULL. */
struct ht_unit *ht_units_of(struct ht_units *units, Dwarf_Die *die);
