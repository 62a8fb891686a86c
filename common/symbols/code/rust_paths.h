/* What the path of a Rust source file says about it. */
#pragma once

#include <stdbool.h>

/* Code is inlined upwards in this list much more often than downwards, as only closures are. */
enum ht_rust_origin {
	HT_RUST_WORKSPACE,
	HT_RUST_DEPENDENCY,
	HT_RUST_STD,
};

enum ht_rust_origin ht_rust_path_origin(const char *path);
/* Whether it is the file of std's RawVec, which allocates for Vec, String and VecDeque. */
bool ht_rust_path_is_raw_vec(const char *path);

/* Whether a mangled symbol has the name of the module that the file defines. */
bool ht_rust_symbol_names_file(const char *symbol, const char *path);
/* Whether a mangled symbol has the name of one of std's crates. */
bool ht_rust_symbol_names_std(const char *symbol);
