/*
 * What follows from a source file that was inferred for stripped Rust code. Such a path is the one
 * that rustc put into a panic message, so it is relative for the crates of the program's workspace.
 */
#pragma once

#include "common/base/text.h"
#include "common/format/slice.h"

/* Follows an inferred file or crate in every output but JSON. */
#define HT_INFERRED_MARK "?"

/* The crate of the file, which is never empty. `module` is the base name of its binary. */
struct ht_slice ht_inferred_crate(const char *path, const char *module);
/* The end of the path, from the directory of its crate on. */
const char *ht_inferred_short_path(const char *path);
/* Appends a form of the path that is the same in every build, and in every version of its crate. */
void ht_inferred_portable_path(const char *path, const char *crate, struct ht_text *out);
