/* libdw reports the bounds of one row of a function's table, never those of the function. */
#include "common/symbols/elf/eh_frame.h"

#include <dwarf.h>
#include <string.h>

/* The form of .eh_frame_hdr that every linker writes and every unwinder can search. */
struct eh_table_header {
	uint8_t version;
	uint8_t pointer_encoding;
	uint8_t count_encoding;
	uint8_t entry_encoding;
	int32_t eh_frame;
	uint32_t count;
};

struct eh_table_entry {
	int32_t function;
	int32_t description;
};

/* A frame description opens with its length and the offset of its common entry. */
#define DESCRIPTION_BOUNDS_OFFSET 8

void ht_eh_frame_init(struct ht_eh_frame *index, const struct ht_elf_file *file)
{
	*index = (struct ht_eh_frame){ .file = file };
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;
		struct ht_bytes bytes = ht_elf_file_at(file, segment.p_vaddr);
		struct eh_table_header header;
		if (bytes.size < sizeof(header))
			return;
		memcpy(&header, bytes.data, sizeof(header));
		if (header.version != 1 || (header.pointer_encoding & 7) != DW_EH_PE_udata4 ||
		    header.count_encoding != DW_EH_PE_udata4 ||
		    header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
		    header.count > (bytes.size - sizeof(header)) / sizeof(struct eh_table_entry))
			return;
		index->base = segment.p_vaddr;
		index->table = bytes.data + sizeof(header);
		index->count = header.count;
	}
}

static struct eh_table_entry entry_at(const struct ht_eh_frame *index, size_t position)
{
	struct eh_table_entry entry;
	memcpy(&entry, index->table + position * sizeof(entry), sizeof(entry));
	return entry;
}

/*
 * A frame description (FDE) holds the function's start and then its size, in an encoding that its
 * common entry (CIE) states. The start is already known, so this tries the 8-byte and 4-byte forms,
 * absolute and relative, and takes the size from the one that yields that start.
 */
static uint64_t function_size(const struct ht_elf_file *file, uint64_t description, uint64_t start)
{
	uint64_t field = description + DESCRIPTION_BOUNDS_OFFSET;
	union {
		uint64_t wide[2];
		int32_t narrow[2];
	} bounds = { 0 };
	ht_elf_file_peek(file, field, &bounds, sizeof(bounds));
	if (bounds.wide[0] == start || field + bounds.wide[0] == start)
		return bounds.wide[1];
	if ((uint32_t)bounds.narrow[0] == start || field + (uint64_t)bounds.narrow[0] == start)
		return (uint32_t)bounds.narrow[1];
	return 0;
}

uint64_t ht_eh_frame_start_at(const struct ht_eh_frame *index, size_t position)
{
	return index->base + (uint64_t)entry_at(index, position).function;
}

static size_t count_started(const struct ht_eh_frame *index, uint64_t address)
{
	return ht_partition_point(index->count, i, ht_eh_frame_start_at(index, i) <= address);
}

uint64_t ht_eh_frame_start(const struct ht_eh_frame *index, uint64_t address)
{
	size_t started = count_started(index, address);
	return started ? ht_eh_frame_start_at(index, started - 1) : 0;
}

bool ht_eh_frame_bounds(const struct ht_eh_frame *index, uint64_t address,
			struct ht_function_bounds *ret)
{
	size_t started = count_started(index, address);
	*ret = (struct ht_function_bounds){ 0 };
	if (!started)
		return false;
	struct eh_table_entry entry = entry_at(index, started - 1);
	uint64_t description = index->base + (uint64_t)entry.description;
	ret->start = index->base + (uint64_t)entry.function;
	ret->end = ret->start + function_size(index->file, description, ret->start);
	return address >= ret->start && address < ret->end;
}

bool ht_eh_frame_find(const struct ht_eh_frame *index, uint64_t address, uint64_t *start)
{
	struct ht_function_bounds bounds;
	bool is_found = ht_eh_frame_bounds(index, address, &bounds);
	*start = bounds.start;
	return is_found;
}
