/*
 * A plugin that is loaded with RTLD_DEEPBIND, or a dlsym on the C library's handle, finds malloc
 * in the C library itself and would bypass our hooks.
 */
#pragma once

/*
 * Points the C library's own symbols at our hooks, provided that the hooks forward straight to it.
 */
void ht_catch_direct_calls(void);
