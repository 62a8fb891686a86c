/*
 * Decides from --collapse-crates and --expand-crates which crates collapse, and under what name.
 * Some crates belong to a family, whose name also matches them: `std` covers core and alloc, `x`
 * covers x_core, and `rayon` covers the crossbeam frames that rayon calls.
 */
#pragma once

#include "analyzer/fold/spans.h"
#include "analyzer/profile/profile.h"

struct ht_crate_rules {
	struct ht_patterns collapsed; /* Globs, with '_' for '-'. */
	struct ht_patterns expanded;  /* If there are any, all other crates collapse. */
	bool expanding_wins;	      /* For a crate in both lists. */
};

/* The name under which a frame of this crate collapses, or an empty one if it does not. */
struct ht_slice ht_crate_label(const struct ht_crate_rules *rules, const char *crate,
			       bool is_called_by_rayon);
/* The name of the crate's family, or its own name if it has none. */
struct ht_slice ht_crate_family(const char *crate, bool is_called_by_rayon);
/* Whether the frames that collapse under this name still count as the runtime's. */
static inline bool ht_label_is_runtime(struct ht_slice name)
{
	return ht_slice_is(name, "std");
}
/* Whether the callees of a frame of this crate count as called by rayon. */
bool ht_crate_passes_rayon_on(const char *crate, bool is_called_by_rayon);
/* Warns of each pattern that matches no span's crate. */
void ht_crate_rules_check(const struct ht_crate_rules *rules, const struct ht_spans *spans,
			  struct ht_messages *warnings);
