/*
 * Opens libdw on sections of our choosing, through an ELF image in memory that points at them.
 * Given a real file, libdw would decompress every debug section, and would open the files that they
 * refer to without checking their build ids.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/elf/elf_file.h"

enum ht_dwarf_section {
	HT_DWARF_INFO,
	HT_DWARF_ABBREV,
	HT_DWARF_STR,
	HT_DWARF_STR_OFFSETS,
	HT_DWARF_RNGLISTS,
	HT_DWARF_RANGES,
	HT_DWARF_ADDR,
	HT_DWARF_ARANGES,
	HT_DWARF_LINE,
	HT_DWARF_LINE_STR,
	HT_DWARF_SECTION_COUNT,
};

/* Zero-initialise it, fill in the sections, which it borrows, and open it. */
struct ht_dwarf_view {
	struct ht_bytes sections[HT_DWARF_SECTION_COUNT];
	bool is_split; /* The sections' names end in `.dwo`. */
	Dwarf *dwarf;
	Elf *elf;
	void *headers;
};

void ht_dwarf_view_fill(struct ht_dwarf_view *view, struct ht_elf_file *file);
bool ht_dwarf_view_open(struct ht_dwarf_view *view);
void ht_dwarf_view_close(struct ht_dwarf_view *view); /* Leaves it zeroed. */
