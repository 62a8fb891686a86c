#include "analyzer/views/selection.h"

#include <fnmatch.h>

/* Whether the pattern is the end of the span's path, with or without its line. */
static bool has_place(const struct ht_span *span, const char *pattern)
{
	if (!*span->file)
		return false;
	const char *colon = strrchr(pattern, ':');
	bool has_line = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
	if (has_line && strtoull(colon + 1, NULL, 10) != span->line)
		return false;
	HT_AUTO_FREE char *file =
		strndup(pattern, has_line ? (size_t)(colon - pattern) : strlen(pattern));
	ht_must(file);
	for (const char *end = span->file; end;
	     end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
		if (!strcmp(file, end) || !fnmatch(file, end, 0))
			return true;
	return false;
}

static bool matches(const struct ht_span *span, const char *pattern, bool is_exact)
{
	if (is_exact)
		return ht_span_has_name(span, pattern) || has_place(span, pattern) ||
		       !strcmp(span->name, pattern);
	return span->kind == HT_SPAN_FRAME &&
	       (strstr(span->name, pattern) || strstr(span->full_name, pattern));
}

/* `indices` maps a span to its index among the matches plus 1. */
static void select_stack(struct ht_selection *selection, const struct ht_stacks *stacks,
			 size_t stack, uint32_t span, struct ht_index_map *indices)
{
	if (!ht_index_map_get(indices, span)) {
		ht_push(&selection->matches, (struct ht_site){ .span = span });
		ht_map_put(indices, span, selection->matches.count);
	}
	selection->of_stack[stack] = ht_index_map_get(indices, span);
	struct ht_site *match = &selection->matches.items[selection->of_stack[stack] - 1];
	ht_costs_add_stack(&match->costs, stacks, &stacks->items[stack]);
	ht_block_counts_add_stack(&match->blocks, stacks, &stacks->items[stack]);
}

/* is_wanted has an entry for each site. */
static void select_by_site(struct ht_selection *selection, const struct ht_sites *sites,
			   const bool *is_wanted)
{
	const struct ht_stacks *stacks = &sites->folding->profile->stacks;
	struct ht_index_map indices = { 0 };
	for (size_t i = 0; i < stacks->count; i++)
		if (is_wanted[sites->of_stack[i]])
			select_stack(selection, stacks, i,
				     sites->all.items[sites->of_stack[i]].span, &indices);
	ht_index_map_deinit(&indices);
}

static void select_sites(struct ht_selection *selection, const struct ht_sites *sites,
			 const char *pattern, bool is_exact)
{
	HT_AUTO_FREE bool *is_wanted = ht_new(bool, sites->all.count);
	for (size_t i = 0; i < sites->all.count; i++)
		is_wanted[i] = matches(ht_span_at(sites->folding, sites->all.items[i].span),
				       pattern, is_exact);
	select_by_site(selection, sites, is_wanted);
}

/* A stack counts once, for the innermost of its functions that match. */
static void select_functions(struct ht_selection *selection, const struct ht_folding *folding,
			     const char *pattern, bool is_exact)
{
	const struct ht_profile *profile = folding->profile;
	HT_AUTO_FREE bool *is_wanted = ht_new(bool, folding->spans.count);
	for (uint32_t span = 0; span < folding->spans.count; span++)
		is_wanted[span] = matches(ht_span_at(folding, span), pattern, is_exact);
	HT_AUTO_FREE uint32_t *innermost = ht_new(uint32_t, profile->table.traces.count);
	for (uint32_t trace = 1; trace < profile->table.traces.count; trace++) {
		const struct ht_step *step = ht_folding_step(folding, trace);
		innermost[trace] = innermost[ht_folding_caller(folding, trace)];
		for (uint32_t i = 0; i < step->count; i++) {
			uint32_t span = folding->step_spans.items[step->first + i];
			innermost[trace] = is_wanted[span] ? span : innermost[trace];
		}
	}
	struct ht_index_map indices = { 0 };
	for (size_t i = 0; i < profile->stacks.count; i++)
		if (innermost[profile->stacks.items[i].trace])
			select_stack(selection, &profile->stacks, i,
				     innermost[profile->stacks.items[i].trace], &indices);
	ht_index_map_deinit(&indices);
	selection->is_of_functions = selection->matches.count != 0;
}

void ht_select_sites(struct ht_selection *selection, const struct ht_sites *sites,
		     const char *pattern)
{
	*selection =
		(struct ht_selection){ .of_stack = ht_new(uint32_t,
							  sites->folding->profile->stacks.count) };
	for (int is_exact = true; is_exact >= 0 && !selection->matches.count; is_exact--) {
		select_sites(selection, sites, pattern, is_exact);
		if (!selection->matches.count)
			select_functions(selection, sites->folding, pattern, is_exact);
	}
}

void ht_select_listed_sites(struct ht_selection *selection, const struct ht_sites *sites,
			    const bool *is_wanted)
{
	*selection =
		(struct ht_selection){ .of_stack = ht_new(uint32_t,
							  sites->folding->profile->stacks.count) };
	select_by_site(selection, sites, is_wanted);
}

void ht_select_crates(struct ht_selection *selection, struct ht_folding *folding,
		      const char *pattern)
{
	*selection = (struct ht_selection){ .of_stack = ht_new(uint32_t,
							       folding->profile->stacks.count) };
	struct ht_crate_rules rules = { 0 };
	ht_push(&rules.collapsed, ht_copy_string(pattern));
	/* Cargo's names have dashes where the code's have underscores. */
	for (char *dash = rules.collapsed.items[0];
	     !strchr(pattern, '[') && (dash = strchr(dash, '-'));)
		*dash = '_';
	struct ht_sites origins;
	ht_sites_init_by_origin(&origins, folding);
	HT_AUTO_FREE bool *is_wanted = ht_new(bool, origins.all.count);
	for (size_t i = 0; i < origins.all.count; i++)
		is_wanted[i] =
			ht_crate_label(&rules,
				       ht_span_at(folding, origins.all.items[i].span)->crate, false)
				.length;
	select_by_site(selection, &origins, is_wanted);
	ht_sites_deinit(&origins);
	ht_patterns_deinit(&rules.collapsed);
}

void ht_selection_deinit(struct ht_selection *selection)
{
	free(selection->matches.items);
	free(selection->of_stack);
}
