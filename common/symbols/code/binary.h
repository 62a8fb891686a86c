/*
 * An x86-64 module as the loader would lay it out: its segments, and the pointers in its data. It
 * is read from the program headers alone, so it needs no section headers. Addresses are link-time.
 */
#pragma once

#include "common/symbols/elf/elf_file.h"

#define HT_BINARY_MAX_SEGMENTS 16

struct ht_binary_segment {
	uint64_t start;
	struct ht_bytes bytes; /* Without the zeroed end, which is not in the file. */
	bool is_code;
	bool is_writable; /* At least while the loader relocates it. */
};

struct ht_binary {
	const struct ht_elf_file *file;
	bool is_fixed; /* It is not position-independent, so its code holds absolute addresses. */
	struct ht_binary_segment segments[HT_BINARY_MAX_SEGMENTS];
	size_t segment_count;
	struct ht_bytes dynamic;
	struct ht_bytes relative_relocations; /* Elf64_Rela, in order of address. */
};

/* Borrows file. Returns false unless it is an x86-64 program or library. */
bool ht_binary_init(struct ht_binary *binary, const struct ht_elf_file *file);

/* The value of an entry of the dynamic section, or 0. */
uint64_t ht_binary_dynamic(const struct ht_binary *binary, int64_t tag);
/* The contents from address to the end of its segment. */
struct ht_bytes ht_binary_at(const struct ht_binary *binary, uint64_t address);
/* The 8 bytes that the file has at address, or 0. */
uint64_t ht_binary_word(const struct ht_binary *binary, uint64_t address);
/* The same, after relocation. A pointer into another module reads as 0. */
uint64_t ht_binary_pointer(const struct ht_binary *binary, uint64_t address);
