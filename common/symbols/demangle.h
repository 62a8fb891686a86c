/* Turns a symbol, or a function name that another tool stored, into what its author wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/text.h"

/*
 * Demangles C++ (keeping the parameter list) and both of Rust's manglings, finishes Rust names
 * that a C++ demangler left half done, and drops hashes and `.llvm.N` suffixes.
 *
 * Returns false, quickly, if the name is best left as it is. Otherwise the clean name replaces the
 * contents of out, which is meant to be reused. The name need not end in NUL and must not lie in
 * out. The result can hold any byte that the name does.
 */
bool ht_demangle(const char *name, size_t length, struct ht_text *out);
