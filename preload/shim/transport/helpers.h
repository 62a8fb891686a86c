/* Finds the writer and the unwinder relative to the shim, so that an installed tree can move. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Call within the shim's scope. On failure, path is where an installed tree would have the file. */
bool ht_find_helper(const char *name, char path[static PATH_MAX]);
