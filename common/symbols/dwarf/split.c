#include "common/symbols/dwarf/split.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "common/base/compiler.h"
#include "common/symbols/dwarf/source_path.h"
#include "common/symbols/elf/locate.h"

/* The columns of a package's index that we use (DWARF 5, 7.3.5.3; version 2 is GNU's draft). */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8
};

struct package_header {
	uint16_t version;
	uint16_t padding;
	uint32_t columns;
	uint32_t rows;
	uint32_t slots;
};

struct split_request {
	struct ht_split_source *source;
	Dwarf_Die *skeleton;
	uint64_t id;
	struct ht_split_unit *unit;
};

static uint64_t number_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static uint64_t unit_id(Dwarf_Die *root)
{
	uint64_t id = number_attribute(root, DW_AT_GNU_dwo_id);
	if (!id && dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) != 0)
		return 0;
	return id;
}

static uint32_t word_at(const uint8_t *words, size_t index)
{
	uint32_t word;
	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

/* Looks id up in a package's hash table. Rows count from 1, and 0 means that it is absent. */
static uint32_t find_row(const uint8_t *ids, uint32_t slots, uint64_t id)
{
	uint64_t mask = slots - 1, step = (id >> 32 & mask) | 1;
	for (uint64_t tries = 0, slot = id & mask; tries < slots; tries++) {
		uint32_t row = word_at(ids + slots * sizeof(id), slot);
		if (!row || memcmp(ids + slot * sizeof(id), &id, sizeof(id)) == 0)
			return row;
		slot = (slot + step) & mask;
	}
	return 0;
}

/* Narrows a package's sections to one unit's share of them. */
static bool narrow_to_unit(struct ht_dwarf_view *view, struct ht_bytes index, uint64_t id)
{
	struct package_header header;
	if (index.size < sizeof(header))
		return false;
	memcpy(&header, index.data, sizeof(header));
	uint64_t hash_size = (uint64_t)header.slots * (sizeof(id) + sizeof(uint32_t));
	uint64_t cells = (2 * (uint64_t)header.rows + 1) * (uint8_t)header.columns;
	if (header.columns > UINT8_MAX ||
	    sizeof(header) + hash_size + cells * sizeof(uint32_t) > index.size)
		return false;
	size_t row = find_row(index.data + sizeof(header), header.slots, id);
	if (!row || row > header.rows)
		return false;

	const uint8_t *table = index.data + sizeof(header) + hash_size;
	for (size_t column = 0; column < header.columns; column++) {
		uint32_t kind = word_at(table, column);
		struct ht_bytes *section = NULL;
		if (kind == COLUMN_INFO)
			section = &view->sections[HT_DWARF_INFO];
		else if (kind == COLUMN_ABBREV)
			section = &view->sections[HT_DWARF_ABBREV];
		else if (kind == COLUMN_STR_OFFSETS)
			section = &view->sections[HT_DWARF_STR_OFFSETS];
		else if (kind == COLUMN_RNGLISTS && header.version == 5)
			section = &view->sections[HT_DWARF_RNGLISTS];
		if (section)
			*section = ht_bytes_slice(
				*section, word_at(table, row * header.columns + column),
				word_at(table, (header.rows + row) * header.columns + column));
	}
	return true;
}

/* Addresses, and before DWARF 5 range lists too, stay in the linked file. */
static void borrow_from_skeleton(struct ht_dwarf_view *view, const struct split_request *request)
{
	const struct ht_bytes *linked = request->source->skeletons->sections;
	uint64_t addresses = number_attribute(request->skeleton, DW_AT_addr_base) |
			     number_attribute(request->skeleton, DW_AT_GNU_addr_base);
	uint64_t ranges = number_attribute(request->skeleton, DW_AT_GNU_ranges_base);
	view->sections[HT_DWARF_ADDR] = ht_bytes_slice(linked[HT_DWARF_ADDR], addresses, SIZE_MAX);
	view->sections[HT_DWARF_RANGES] = ht_bytes_slice(linked[HT_DWARF_RANGES], ranges, SIZE_MAX);
}

static bool find_root(struct ht_split_unit *unit, uint64_t id)
{
	for (Dwarf_CU *cu = NULL;
	     dwarf_get_units(unit->view.dwarf, cu, &cu, NULL, NULL, &unit->root, NULL) == 0;)
		if (unit->root.addr && unit_id(&unit->root) == id)
			return true;
	return false;
}

static bool holds_unit(struct ht_elf_file *file, void *context)
{
	const struct split_request *request = context;
	struct ht_dwarf_view *view = &request->unit->view;
	struct ht_bytes index = ht_elf_file_section(file, ".debug_cu_index");
	view->is_split = true;
	ht_dwarf_view_fill(view, file);
	borrow_from_skeleton(view, request);
	if ((!index.size || narrow_to_unit(view, index, request->id)) && ht_dwarf_view_open(view) &&
	    find_root(request->unit, request->id))
		return true;
	ht_dwarf_view_close(view);
	return false;
}

static bool is_package_with_unit(struct ht_elf_file *file, void *context)
{
	return ht_elf_file_has_section(file, ".debug_cu_index") && holds_unit(file, context);
}

static bool open_from_package(struct split_request *request)
{
	struct ht_split_source *source = request->source;
	if (source->package)
		return !ht_elf_file_changed(source->package) &&
		       holds_unit(source->package, request);
	HT_AUTO_FREE char *path = NULL;
	if (asprintf(&path, "%s.dwp", source->binary_path) < 0) {
		path = NULL;
		return false;
	}
	source->package = ht_locate_split_file(source->search, path, source->binary_path,
					       is_package_with_unit, request);
	return source->package != NULL;
}

struct ht_split_unit *ht_split_unit_open(struct ht_split_source *source, Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(skeleton, DW_AT_dwo_name, &attribute) &&
	    !dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute))
		return NULL;
	const char *name = dwarf_formstring(&attribute);
	const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	struct split_request request = { source, skeleton, unit_id(skeleton), NULL };
	if (!name || !request.id || !(request.unit = calloc(1, sizeof(*request.unit))))
		return NULL;
	if (open_from_package(&request))
		return request.unit;

	HT_AUTO_FREE char *built_at = ht_source_path(directory, NULL, name);
	const char *paths[] = { built_at ? built_at : name, name };
	for (size_t i = 0; i < HT_COUNT(paths); i++) {
		request.unit->file = ht_locate_split_file(
			source->search, paths[i], source->binary_path, holds_unit, &request);
		if (request.unit->file)
			return request.unit;
	}
	free(request.unit);
	return NULL;
}

void ht_split_unit_close(struct ht_split_unit *unit)
{
	if (!unit)
		return;
	ht_dwarf_view_close(&unit->view);
	ht_elf_file_close(unit->file);
	free(unit);
}
