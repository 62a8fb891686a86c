/* Recognises programs into which the shim cannot be loaded. */
#pragma once

#include "common/base/error.h"

/* What is in the way in an open ELF file, as a phrase to follow "it"; or NULL. */
const char *ht_contents_obstacle(int fd);

/*
 * Says why the command, or the interpreter on its #! line, cannot be traced, and what to do.
 * Returns NULL if nothing is known to be in the way.
 */
struct ht_error *ht_find_obstacle(const char *command);
