/* The names that lie beside a recording's, such as out.old.zst and out.part000007.zst. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/compiler.h"

/* These three return false, with errno set, if the result is too long. */
bool ht_format_path(char path[static PATH_MAX], const char *format, ...) HT_PRINTF(2, 3);
/* Puts ".infix" before the extension. */
bool ht_name_variant(char path[static PATH_MAX], const char *base, const char *infix);
bool ht_name_part(char path[static PATH_MAX], const char *base, uint64_t number);

const char *ht_directory_of(const char *path, char buffer[static PATH_MAX]);
/* The highest number for which ht_name_part() gives an existing name, or 0. */
uint64_t ht_highest_part_name(const char *base);
/* Renames a file, but fails with EEXIST if that would replace another. */
bool ht_move_to_vacant(const char *from, const char *to);
