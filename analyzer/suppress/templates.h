/* The patterns of suppressions, which LeakSanitizer calls templates. */
#pragma once

#include <stdbool.h>

/*
 * As in LeakSanitizer and heaptrack_print: each part between two `*` is taken at its first
 * occurrence, and a `$` ends the template wherever it stands.
 */
bool ht_template_matches(const char *template, const char *text);

/*
 * Templates are copied from LeakSanitizer's reports, whose names are not always spelled as ours.
 * These return the other spelling, to free, or NULL if there is no other.
 */

/* Without what recordings leave out: a Rust name's hash, or the `..` and `.` in a path. */
char *ht_template_as_recorded(const char *template);
/* A C++ function as LLVM's demangler prints it. */
char *ht_name_as_in_llvm(const char *name);
