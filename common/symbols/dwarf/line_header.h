/* The header of a DWARF line table, versions 2 to 5: how to run its program, and its files. */
#pragma once

#include "common/symbols/dwarf/view.h"

struct ht_line_file {
	const char *name; /* NULL if unknown. */
	uint64_t directory;
	char *path; /* Made when it is first asked for. */
};

struct ht_line_files {
	HT_ARRAY(struct ht_line_file) list;
};

struct ht_line_header {
	struct ht_bytes program; /* Empty if the header is damaged. */
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
	const char *build_directory;
	struct ht_line_files directories; /* Number 0 stands for the build directory. */
	struct ht_line_files files;
};

/* Borrows the view's sections and build_directory, which may be NULL. */
void ht_line_header_init(struct ht_line_header *header, const struct ht_dwarf_view *view,
			 uint64_t offset, const char *build_directory);
void ht_line_header_deinit(struct ht_line_header *header);

/* The whole path of a file, or NULL. It lasts as long as the header. */
const char *ht_line_header_path(struct ht_line_header *header, uint64_t number);
