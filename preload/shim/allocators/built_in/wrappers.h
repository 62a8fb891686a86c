/* What the entry points of a built-in allocator are redirected to. */
#pragma once

#include "preload/shim/patch/detour_x86_64.h"

extern const struct ht_detour_handler ht_entry_handlers[HT_ENTRY_KINDS];

/* Call before the plan's detours are installed. */
void ht_wrappers_expect_own_calls(uintptr_t bias, const struct ht_entry_plan *plan);

/* The handler of a tripwire. It keeps every register, calls the next function, and jumps on. */
void ht_tripwire(void);
void ht_on_tripwire(const struct ht_detour *detour, uintptr_t return_address);
