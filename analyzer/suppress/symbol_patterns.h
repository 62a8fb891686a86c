/*
 * Valgrind's rules name functions by their symbols, with `*` and `?` as wildcards, but recordings
 * have demangled names. A whole symbol is demangled. A part of one cannot be, so it is compared
 * with a rough mangling of the name, which has its scopes but no types.
 */
#pragma once

#include "analyzer/profile/patterns.h"

struct ht_symbol_pattern {
	char *glob;
	char *demangled; /* This and the next are NULL if the pattern has no such form. */
	char *scopes_glob;
	char *bare_glob; /* Without template arguments. */
};

/* Turns a pattern into one for fnmatch(), to free. */
char *ht_glob_from_wildcards(const char *pattern);

void ht_symbol_pattern_init(struct ht_symbol_pattern *pattern, const char *text);
void ht_symbol_pattern_deinit(struct ht_symbol_pattern *pattern);

/* The ways to spell one function. */
struct ht_symbol_spellings {
	const char *recorded;
	char *demangled;
	char *bare; /* As Valgrind names an inlined call: without scopes or arguments. */
	struct ht_patterns manglings;
};

/* Borrows the name. */
void ht_symbol_spellings_init(struct ht_symbol_spellings *spellings, const char *name);
void ht_symbol_spellings_deinit(struct ht_symbol_spellings *spellings);

bool ht_symbol_matches(const struct ht_symbol_pattern *pattern,
		       const struct ht_symbol_spellings *name, bool is_inlined);
