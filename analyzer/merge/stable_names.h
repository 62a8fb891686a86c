/* The part of a function's name that stays the same from one build to the next. */
#pragma once

#include "common/base/text.h"
#include "common/format/slice.h"

/* The crate that a Rust program is named after, in the base and in the later build. */
struct ht_crate_renaming {
	struct ht_slice from;
	struct ht_slice to;
};

/*
 * Appends the demangled name without hashes, without the numbers of closures, lambdas and impls,
 * and without the suffix of a compiler's clone. The renaming may be empty.
 */
void ht_append_stable_name(struct ht_text *out, const char *name,
			   struct ht_crate_renaming renaming);
