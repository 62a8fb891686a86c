/*
 * Finds out what a function does by calling it in a sandbox, in each way that an allocator allows.
 */
#pragma once

#include "preload/protocol/entry_search.h"
#include "preload/shim/elf/segments.h"

/* Sets the `kind` of each candidate in the module. Returns false if there can be no sandbox. */
bool ht_try_candidates(const struct dl_phdr_info *module, struct ht_entry_candidates *candidates);
