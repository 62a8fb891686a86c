/* The bounds of functions, from the unwind tables that even a stripped file keeps. */
#pragma once

#include "common/symbols/elf/elf_file.h"

struct ht_eh_frame {
	const struct ht_elf_file *file;
	uint64_t base; /* The address that the table's entries are relative to. */
	const uint8_t *table;
	size_t count;
};

struct ht_function_bounds {
	uint64_t start;
	uint64_t end;
};

/* Borrows file. The index finds nothing if the file has no .eh_frame_hdr, or if it is zeroed. */
void ht_eh_frame_init(struct ht_eh_frame *index, const struct ht_elf_file *file);
/*
 * Whether a function holds address. Either way, *start is the start of the last function that
 * begins at or before address, or 0.
 */
bool ht_eh_frame_find(const struct ht_eh_frame *index, uint64_t address, uint64_t *start);
/* That start alone, which is cheaper, since it does not read the function's description. */
uint64_t ht_eh_frame_start(const struct ht_eh_frame *index, uint64_t address);
/* The start of each function in turn, for a position below index->count. */
uint64_t ht_eh_frame_start_at(const struct ht_eh_frame *index, size_t position);
/* Like ht_eh_frame_find(), with the function's end. */
bool ht_eh_frame_bounds(const struct ht_eh_frame *index, uint64_t address,
			struct ht_function_bounds *ret);
