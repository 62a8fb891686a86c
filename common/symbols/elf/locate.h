/*
 * Finds the files that describe a module. Every candidate is checked against the module's build id,
 * or failing that a checksum or its layout, so each function returns a matching file or NULL.
 */
#pragma once

#include "common/symbols/elf/elf_file.h"
#include "common/symbols/elf/search.h"

/* The module itself. Takes over module->fd. */
struct ht_elf_file *ht_locate_binary(const struct ht_symbol_search *search,
				     const struct ht_module_info *module);

/* Its separate debug file: one with DWARF, or failing that with symbols. binary may be NULL. */
struct ht_elf_file *ht_locate_debug_file(const struct ht_symbol_search *search,
					 const struct ht_module_info *module,
					 struct ht_elf_file *binary);

/* The file into which dwz moved what debug_file shares with others. */
struct ht_elf_file *ht_locate_supplement(const struct ht_symbol_search *search,
					 struct ht_elf_file *debug_file);

/*
 * Offers accept() each file that may be the one that the compiler wrote at path, until it takes
 * one. The directory of `neighbour` is searched too.
 */
struct ht_elf_file *ht_locate_split_file(const struct ht_symbol_search *search, const char *path,
					 const char *neighbour,
					 bool (*accept)(struct ht_elf_file *file, void *context),
					 void *context);
