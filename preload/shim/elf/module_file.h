/*
 * Reads a loaded module's file, for what is not in memory or would be made resident by a search.
 * These use a static buffer, so only one thread may call them at a time.
 */
#pragma once

#include "preload/shim/elf/segments.h"

/* The function's address from the full symbol table (.symtab), or NULL. */
void *ht_find_unexported_function(const struct dl_phdr_info *module, const char *name);
/* Whether the text is among the module's read-only data. */
bool ht_module_has_constant(const struct dl_phdr_info *module, const char *text);
