/* The functions or the variables in one of a file's symbol tables, sorted for searching. */
#pragma once

#include "common/symbols/elf/elf_file.h"
#include "common/symbols/elf/intervals.h"

struct ht_symtab {
	Elf *elf;
	Elf_Data *symbols;
	size_t names_section;
	bool lists_local_symbols;
	struct ht_intervals ranges;
};

struct ht_symbol {
	const char *name; /* As in the table: mangled, with any version or suffix. */
	uint64_t start;
	bool is_global;
	bool has_size;
};

/* Borrows file. type is SHT_SYMTAB or SHT_DYNSYM. Returns false if that lists no function. */
bool ht_symtab_init(struct ht_symtab *table, const struct ht_elf_file *file, uint32_t type);
/* The same for its variables, other than the thread-local ones. */
bool ht_symtab_init_variables(struct ht_symtab *table, const struct ht_elf_file *file,
			      uint32_t type);
void ht_symtab_deinit(struct ht_symtab *table);

/* The name of one of the table's ranges, or NULL. */
const char *ht_symtab_name(const struct ht_symtab *table, const struct ht_interval *range);

/* The best of the aliases that cover address. A symbol with no size covers its first byte. */
bool ht_symtab_find(const struct ht_symtab *table, uint64_t address, struct ht_symbol *ret);

/* The end of the symbol that covers address, else the next one's start, else UINT64_MAX. */
uint64_t ht_symtab_boundary_after(const struct ht_symtab *table, uint64_t address);

/* The last symbol before address, if it has no size, as in assembly, and is within 4 KiB. */
bool ht_symtab_find_label(const struct ht_symtab *table, uint64_t address, struct ht_symbol *ret);

/* The length of a symbol's name without its version, or `.cold`, `.isra.0` and the like. */
size_t ht_symbol_stem_length(const char *name);
