#include "common/symbols/dwarf/units.h"

#include <dwarf.h>
#include <stdlib.h>

#include "common/symbols/elf/locate.h"

static void add_range(struct ht_units *units, uint64_t start, uint64_t end, Dwarf_Off root)
{
	if (start < units->code_start)
		return;
	size_t count = units->roots.count;
	if ((count && units->roots.items[count - 1] == root) || ht_array_push(&units->roots, root))
		ht_intervals_add(&units->ranges, start, end, (uint32_t)units->roots.count - 1);
}

static void read_address_table(struct ht_units *units)
{
	Dwarf_Aranges *table;
	size_t count;
	if (dwarf_getaranges(units->view.dwarf, &table, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word length;
		Dwarf_Off root;
		if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &length, &root) == 0)
			add_range(units, start, start + length, root);
	}
	ht_intervals_sort(&units->ranges);
}

/* clang leaves its units out of .debug_aranges, so ask those that the table does not list. */
static void read_unlisted_units(struct ht_units *units)
{
	struct ht_index_map listed = { 0 };
	for (size_t i = 0; i < units->roots.count; i++)
		ht_index_map_put(&listed, units->roots.items[i], 1);

	Dwarf *dwarf = units->view.dwarf;
	size_t header_size;
	for (Dwarf_Off at = 0, next; dwarf_next_unit(dwarf, at, &next, &header_size, NULL, NULL,
						     NULL, NULL, NULL, NULL) == 0 &&
				     next > at;
	     at = next) {
		Dwarf_Die root;
		if (ht_index_map_get(&listed, at + header_size) ||
		    !dwarf_offdie(dwarf, at + header_size, &root))
			continue;
		Dwarf_Addr base, start, end;
		for (ptrdiff_t i = 0; (i = dwarf_ranges(&root, i, &base, &start, &end)) > 0;)
			add_range(units, start, end, at + header_size);
	}
	ht_index_map_deinit(&listed);
	ht_intervals_sort(&units->ranges);
	units->has_all_ranges = true;
}

static void attach_supplement(struct ht_units *units, struct ht_elf_file *file,
			      const struct ht_symbol_search *search)
{
	units->supplement = ht_locate_supplement(search, file);
	if (!units->supplement)
		return;
	struct ht_dwarf_view *view = &units->supplement_view;
	ht_dwarf_view_fill(view, units->supplement);
	/* dwz may write only strings, but libdw needs a .debug_info, so give it a dummy. */
	if (!view->sections[HT_DWARF_INFO].size)
		view->sections[HT_DWARF_INFO] = (struct ht_bytes){ (const uint8_t *)"", 1 };
	if (ht_dwarf_view_open(view))
		dwarf_setalt(units->view.dwarf, view->dwarf);
}

struct ht_units *ht_units_open(struct ht_elf_file *file, const struct ht_symbol_search *search,
			       const char *binary_path)
{
	struct ht_units *units = search->skips_dwarf ? NULL : calloc(1, sizeof(*units));
	if (!units)
		return NULL;
	ht_dwarf_view_fill(&units->view, file);
	if (!units->view.sections[HT_DWARF_INFO].size || !ht_dwarf_view_open(&units->view)) {
		ht_units_close(units);
		return NULL;
	}
	units->code_start = ht_elf_file_code_start(file);
	units->split_source = (struct ht_split_source){ search, binary_path, &units->view, NULL };
	attach_supplement(units, file, search);
	read_address_table(units);
	return units;
}

void ht_units_close(struct ht_units *units)
{
	if (!units)
		return;
	for (size_t i = 0; i < units->indexed.count; i++) {
		struct ht_unit *unit = units->indexed.items[i];
		ht_scopes_deinit(&unit->scopes);
		ht_line_table_deinit(&unit->lines);
		ht_split_unit_close(unit->split);
		free(unit);
	}
	free(units->indexed.items);
	free(units->roots.items);
	ht_index_map_deinit(&units->by_libdw_unit);
	ht_intervals_deinit(&units->ranges);
	ht_dwarf_view_close(&units->view);
	ht_dwarf_view_close(&units->supplement_view);
	ht_elf_file_close(units->supplement);
	ht_elf_file_close(units->split_source.package);
	free(units);
}

static struct ht_unit *index_unit(struct ht_units *units, Dwarf_Die *root)
{
	struct ht_unit *unit = calloc(1, sizeof(*unit));
	if (!unit || !ht_array_push(&units->indexed, unit)) {
		free(unit);
		return NULL;
	}
	uint32_t index = (uint32_t)units->indexed.count;
	ht_index_map_put(&units->by_libdw_unit, (uintptr_t)root->cu, index);

	Dwarf_Addr split_base = 0;
	unit->split = ht_split_unit_open(&units->split_source, root);
	if (unit->split) {
		ht_index_map_put(&units->by_libdw_unit, (uintptr_t)unit->split->root.cu, index);
		if (dwarf_lowpc(root, &split_base) != 0)
			split_base = 0;
		root = &unit->split->root;
	}
	ht_scopes_init(&unit->scopes, root, units->code_start, split_base);
	return unit;
}

struct ht_unit *ht_units_of(struct ht_units *units, Dwarf_Die *die)
{
	uint32_t index = ht_index_map_get(&units->by_libdw_unit, (uintptr_t)die->cu);
	if (index)
		return units->indexed.items[index - 1];
	Dwarf_Die root;
	return dwarf_diecu(die, &root, NULL, NULL) ? index_unit(units, &root) : NULL;
}

struct ht_unit *ht_units_at(struct ht_units *units, uint64_t address)
{
	const struct ht_interval *range = ht_intervals_find(&units->ranges, address);
	if (!range && !units->has_all_ranges) {
		read_unlisted_units(units);
		range = ht_intervals_find(&units->ranges, address);
	}
	Dwarf_Die root;
	if (!range || !dwarf_offdie(units->view.dwarf, units->roots.items[range->value], &root))
		return NULL;
	struct ht_unit *unit = ht_units_of(units, &root);
	if (unit && !unit->has_lines) {
		ht_line_table_init(&unit->lines, &units->view, &root, units->code_start);
		unit->has_lines = true;
	}
	return unit;
}
