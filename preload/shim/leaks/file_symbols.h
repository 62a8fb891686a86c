/* The full symbol table (.symtab) of a loaded module, which is only in its file. */
#pragma once

#include "preload/shim/elf/segments.h"

/* The function's address, or NULL. Uses a static buffer, so only one thread may call it at a time.
 */
void *ht_find_unexported_function(const struct dl_phdr_info *module, const char *name);
