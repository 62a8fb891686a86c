/*
 * Gives a shim that was loaded late the place that preloading would have: every function that it
 * exports takes over from the process's own. Call these within the shim's scope.
 */
#pragma once

#include <stdbool.h>

/* Returns NULL, or what went wrong. */
const char *ht_hook_process(void);

/*
 * The first repeats the work, for any slot that another thread was binding lazily meanwhile.
 * Neither does anything unless the process is hooked.
 */
void ht_hook_stragglers(void);
void ht_unhook_process(void);

/* Whether the loader's own calls to malloc and free have been redirected too. */
bool ht_hooks_reach_loader(void);
