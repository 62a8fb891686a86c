#include "analyzer/fold/crates.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "analyzer/profile/names.h"

enum {
	MAX_CRATE_BYTES = 100,
	SUGGESTIONS = 3
};

static bool is_rayon(const char *crate)
{
	return !strcmp(crate, "rayon") || !strcmp(crate, "rayon_core");
}

struct ht_slice ht_crate_family(const char *crate, bool is_called_by_rayon)
{
	struct ht_slice name = ht_slice_of(crate);
	if (ht_crate_is_std(name))
		return ht_slice_of("std");
	if (is_called_by_rayon && ht_starts_with(crate, "crossbeam"))
		return ht_slice_of("rayon");
	if (name.length > strlen("_core") && ht_ends_with(crate, "_core"))
		name.length -= strlen("_core");
	return name;
}

static bool matches(const char *pattern, struct ht_slice name)
{
	HT_AUTO_FREE char *string = strndup(name.bytes, name.length);
	ht_must(string);
	return !fnmatch(pattern, string, 0);
}

static bool any_matches(const struct ht_patterns *patterns, struct ht_slice name)
{
	ht_for_each (pattern, patterns)
		if (matches(*pattern, name))
			return true;
	return false;
}

struct ht_slice ht_crate_label(const struct ht_crate_rules *rules, const char *crate,
			       bool is_called_by_rayon)
{
	struct ht_slice none = { "", 0 };
	struct ht_slice own = ht_slice_of(crate);
	struct ht_slice family = ht_crate_family(crate, is_called_by_rayon);
	bool is_expanded =
		any_matches(&rules->expanded, own) || any_matches(&rules->expanded, family);
	if (!*crate || (is_expanded && rules->expanding_wins))
		return none;
	if (any_matches(&rules->collapsed, family))
		return family;
	if (any_matches(&rules->collapsed, own))
		return own;
	if (is_expanded || !rules->expanded.count)
		return none;
	return ht_slice_is(family, "std") || ht_slice_is(family, "rayon") ? family : own;
}

bool ht_crate_passes_rayon_on(const char *crate, bool is_called_by_rayon)
{
	return is_rayon(crate) || (is_called_by_rayon && (ht_starts_with(crate, "crossbeam") ||
							  ht_crate_is_std(ht_slice_of(crate))));
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strnlen(b, MAX_CRATE_BYTES);
	size_t row[MAX_CRATE_BYTES + 1];
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < MAX_CRATE_BYTES; i++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (tolower((unsigned char)a[i]) !=
						      tolower((unsigned char)b[j - 1]));
			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

struct crate_candidate {
	const char *crate;
	size_t distance;
};

struct crate_candidates {
	struct crate_candidate *items;
	size_t count;
	size_t capacity;
};

static int by_distance(const void *a, const void *b, void *context)
{
	(void)context;
	const struct crate_candidate *left = a;
	const struct crate_candidate *right = b;
	int order = ht_compare(left->distance, right->distance);
	return order ? order : strcmp(left->crate, right->crate);
}

static void check_pattern(const char *pattern, struct crate_candidates *crates,
			  struct ht_messages *warnings)
{
	ht_for_each (known, crates) {
		if (matches(pattern, ht_slice_of(known->crate)) ||
		    matches(pattern, ht_crate_family(known->crate, false)))
			return;
		known->distance = strcasestr(known->crate, pattern)
					  ? 1
					  : edit_distance(pattern, known->crate);
	}
	ht_sort(crates, by_distance, NULL);
	struct ht_text nearest = { 0 };
	for (size_t i = 0; i < MIN(crates->count, SUGGESTIONS); i++)
		ht_text_printf(&nearest, "%s%.*s", i ? ", " : "the nearest are ", MAX_CRATE_BYTES,
			       crates->items[i].crate);
	ht_messages_add(warnings, "no crate matches `%s`; %s", pattern,
			crates->count ? ht_text_string(&nearest)
				      : "no frame has a crate or namespace");
	ht_text_deinit(&nearest);
}

void ht_crate_rules_check(const struct ht_crate_rules *rules, const struct ht_spans *spans,
			  struct ht_messages *warnings)
{
	if (!rules->collapsed.count && !rules->expanded.count)
		return;
	struct crate_candidates crates = { 0 };
	struct ht_index_map seen = { 0 };
	ht_for_each (span, spans) {
		if (!*span->crate || ht_index_map_get(&seen, (uintptr_t)span->crate))
			continue;
		ht_map_put(&seen, (uintptr_t)span->crate, 1);
		ht_push(&crates, (struct crate_candidate){ .crate = span->crate });
	}
	ht_for_each (pattern, &rules->collapsed)
		check_pattern(*pattern, &crates, warnings);
	ht_for_each (pattern, &rules->expanded)
		check_pattern(*pattern, &crates, warnings);
	ht_index_map_deinit(&seen);
	free(crates.items);
}
