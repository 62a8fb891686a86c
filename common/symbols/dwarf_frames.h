/* Turns what DWARF says about an address into frames, and chooses a name for each function. */
#pragma once

#include "common/symbols/dwarf/units.h"
#include "common/symbols/elf/symtab.h"
#include "common/symbols/frames.h"

/*
 * Appends nothing if no unit covers address. The last frame's function is NULL if DWARF has only a
 * line for it. `symbols` supplies fuller names for functions that have no linkage name in DWARF.
 */
void ht_dwarf_frames(struct ht_units *units, const struct ht_symtab *symbols, uint64_t address,
		     struct ht_named_frames *out);
