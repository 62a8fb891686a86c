/*
 * A new version of a shared allocator may have functions that entry_list.h lacks. We cannot wrap
 * those, since we do not know their arguments, so we warn if a module imports one. Only the name
 * tells whether a function allocates or releases. Call both under the loader's lock.
 */
#pragma once

#include "preload/shim/elf/image.h"

/* Remembers the library's unknown entry points, and checks the modules that are loaded. */
void ht_unknown_entries_collect(const struct ht_image *library, const char *allocator);
/* For a module that may have been loaded later. It costs nothing if all entry points are known. */
void ht_unknown_entries_check(const struct ht_image *module);
