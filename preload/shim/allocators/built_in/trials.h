/* Finds out what a function does by calling it in a sandbox, in each way that an allocator allows.
 */
#pragma once

#include <stdbool.h>

#include "preload/protocol/entry_search.h"

/* Sets the `kind` of each candidate in the module. Returns false if there can be no sandbox. */
bool ht_try_candidates(uintptr_t bias, struct ht_entry_candidates *candidates);
