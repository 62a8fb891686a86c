/*
 * Recognizes programs that cannot be traced, such as static, setuid or sanitized ones, so that the
 * user gets a reason instead of an empty recording. Files are read with libelf.
 */
#pragma once

#include "common/base/error.h"

/* Why an open ELF file cannot be traced, as a phrase to follow "it"; or NULL. */
const char *ht_contents_obstacle(int fd);

/*
 * Says why the command, or the interpreter on its #! line, cannot be traced, and what to do.
 * Returns NULL if no reason is known.
 */
struct ht_error *ht_find_obstacle(const char *command);
