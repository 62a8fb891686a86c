/*
 * Split DWARF, where the linked file keeps only a skeleton of each unit and the rest is in a .dwo
 * file or a .dwp package. libdw looks for the first only where it was built, and before 0.191
 * cannot read the second.
 */
#pragma once

#include "common/symbols/dwarf/view.h"
#include "common/symbols/elf/search.h"

/* Where to look; all borrowed, except the package, which the owner closes. */
struct ht_split_source {
	const struct ht_symbol_search *search;
	const char *binary_path;
	const struct ht_dwarf_view *skeletons;
	struct ht_elf_file *package;
};

struct ht_split_unit {
	struct ht_elf_file *file; /* NULL for a unit in the package. */
	struct ht_dwarf_view view;
	Dwarf_Die root;
};

/* Returns NULL if the entry is not a skeleton unit, or if no split unit with its id is found. */
struct ht_split_unit *ht_split_unit_open(struct ht_split_source *source, Dwarf_Die *skeleton);
void ht_split_unit_close(struct ht_split_unit *unit); /* NULL is allowed. */
