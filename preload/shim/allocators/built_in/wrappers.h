/* What the entry points of a built-in allocator are redirected to. */
#pragma once

#include "preload/shim/patch/detour_x86_64.h"

/*
 * Fills in a handler for each ht_entry_kind. An allocator that we do not know may have been
 * compiled together with its callers, so its calls are all careful ones (careful_call_x86_64.S).
 */
void ht_choose_handlers(enum ht_allocator_family family, const struct ht_entry_plan *plan,
			struct ht_detour_handler handlers[static HT_ENTRY_KINDS]);

/* Call before the plan's detours are installed. */
void ht_wrappers_expect_own_calls(uintptr_t bias, const struct ht_entry_plan *plan);

void ht_careful_call(void);
/* For that handler. It returns NULL if the call is to pass, as that of a tripwire does. */
void *ht_choose_wrapper(const struct ht_detour *detour, uintptr_t return_address);
