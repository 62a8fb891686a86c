#include "analyzer/replay/suppressions.h"

#include <stdio.h>

#include "analyzer/profile/names.h"
#include "analyzer/suppress/templates.h"
#include "common/base/figure.h"
#include "common/symbols/allocation_functions.h"

#define PREFIX HT_SUPPRESSION_PREFIX
#define UNKNOWN_MODULE "<unknown module>"
#define NOT_TRIED UINT32_MAX

enum {
	MAX_RULES = UINT16_MAX
};

/* One-off allocations of glibc and GLib: the set that heaptrack_print leaves out. */
static const char *const builtin_patterns[] = {
	"__new_exitfn",	  "__nss_module_allocate", "__gconv_read_conf",	 "tzset_internal",
	"dl_open_worker", "_dl_close_worker",	   "g_main_context_new", "g_thread_self",
};

static const char *const callees[] = { HT_C_ALLOCATION_FUNCTIONS };

bool ht_parse_suppression(struct ht_cursor *line, struct ht_slice *ret)
{
	*ret = (struct ht_slice){ "", 0 };
	if (ht_cursor_at_end(line) || *line->at == '#')
		return true;
	if (strncasecmp(line->at, PREFIX, strlen(PREFIX) - 1) != 0)
		return false;
	line->at += strlen(PREFIX) - 1;
	if (ht_cursor_at_end(line) || *line->at++ != ':')
		return false;
	*ret = ht_cursor_rest(line);
	return ret->length != 0;
}

/* GCC's LeakSanitizer shows its own functions with a prefix. */
static bool matches_callee(const char *template, const char *function)
{
	char prefixed[64];
	snprintf(prefixed, sizeof(prefixed), "__interceptor_%s", function);
	return ht_template_matches(template, function) || ht_template_matches(template, prefixed);
}

static void try_on_callees(struct ht_suppressor *suppressor, const char *template, uint16_t rule)
{
	size_t matches = 0;
	for (size_t i = 0; i < HT_COUNT(callees); i++)
		matches += matches_callee(template, callees[i]);
	if (matches && !suppressor->rule_for_some_callee)
		suppressor->rule_for_some_callee = rule;
	if (matches_callee(template, "malloc") && matches_callee(template, "calloc") &&
	    matches_callee(template, "realloc") && !suppressor->rule_for_all_callees)
		suppressor->rule_for_all_callees = rule;
}

static void forget_matches(struct ht_suppressor *suppressor)
{
	suppressor->string_rules.count = suppressor->ip_matches.count = 0;
	suppressor->trace_rules.count = suppressor->aliases_tried = 0;
}

static void add_rule(struct ht_suppressor *suppressor, struct ht_slice pattern)
{
	struct ht_profile *profile = suppressor->profile;
	uint32_t string = ht_intern_printable(&profile->table.strings, pattern);
	if (!string || profile->suppressions.count == MAX_RULES)
		return;
	ht_for_each (rule, &profile->suppressions)
		if (rule->pattern == string)
			return;
	ht_push(&profile->suppressions, (struct ht_suppression_use){ .pattern = string });
	const char *template = ht_profile_string(profile, string);
	ht_push(&suppressor->respelled, ht_template_as_recorded(template));
	if (suppressor->is_for_heap)
		try_on_callees(suppressor, template, (uint16_t)profile->suppressions.count);
	suppressor->has_late_rules |= profile->stacks.count && profile->sizes.count;
	forget_matches(suppressor);
}

void ht_suppressor_init(struct ht_suppressor *suppressor, struct ht_profile *profile,
			const struct ht_query *query)
{
	*suppressor = (struct ht_suppressor){ .profile = profile,
					      .has_own_rules = query->suppressions.count != 0,
					      .is_for_heap = !query->ignores_heap };
	ht_for_each (pattern, &query->suppressions)
		add_rule(suppressor, ht_slice_of(*pattern));
	for (size_t i = 0; i < HT_COUNT(builtin_patterns) && !query->no_builtin_suppressions; i++)
		add_rule(suppressor, ht_slice_of(builtin_patterns[i]));
}

void ht_suppressor_deinit(struct ht_suppressor *suppressor)
{
	free(suppressor->string_rules.items);
	free(suppressor->ip_matches.items);
	free(suppressor->aliases.items);
	ht_patterns_deinit(&suppressor->respelled);
	free(suppressor->trace_rules.items);
	ht_index_map_deinit(&suppressor->late_traces);
}

void ht_suppressor_add_embedded(struct ht_suppressor *suppressor, struct ht_slice text)
{
	struct ht_cursor line = { text.bytes };
	struct ht_slice pattern;
	if (!ht_parse_suppression(&line, &pattern)) {
		ht_messages_add(&suppressor->profile->warnings,
				"an embedded suppression is not `" PREFIX
				"PATTERN`, and is ignored");
		return;
	}
	suppressor->has_own_rules = true;
	add_rule(suppressor, pattern);
}

void ht_suppressor_add_alias(struct ht_suppressor *suppressor, struct ht_slice name)
{
	struct ht_stack_table *table = &suppressor->profile->table;
	uint32_t ip = (uint32_t)table->ips.count - 1;
	if (ip && ip >= suppressor->ip_matches.count)
		ht_push(&suppressor->aliases,
			(struct ht_ip_alias){ ip, ht_intern_printable(&table->strings, name) });
}

static const char *template_of(const struct ht_suppressor *suppressor, size_t rule)
{
	const struct ht_profile *profile = suppressor->profile;
	return ht_profile_string(profile, profile->suppressions.items[rule - 1].pattern);
}

/* A text of NULL matches nothing. */
static uint16_t first_match(const struct ht_suppressor *suppressor, const char *text)
{
	for (size_t rule = 1; text && rule <= suppressor->respelled.count; rule++) {
		const char *respelled = suppressor->respelled.items[rule - 1];
		if (ht_template_matches(template_of(suppressor, rule), text) ||
		    (respelled && ht_template_matches(respelled, text)))
			return (uint16_t)rule;
	}
	return 0;
}

static uint16_t string_rule(struct ht_suppressor *suppressor, uint32_t string)
{
	while (suppressor->string_rules.count <= string)
		ht_push(&suppressor->string_rules, suppressor->string_rules.count ? NOT_TRIED : 0);
	uint32_t *rule = &suppressor->string_rules.items[string];
	if (*rule != NOT_TRIED)
		return (uint16_t)*rule;
	const char *text = ht_profile_string(suppressor->profile, string);
	*rule = first_match(suppressor, text);
	if (!*rule && suppressor->has_own_rules) {
		/* People write rules with the names that reports show. */
		HT_AUTO_FREE char *demangled = ht_name_demangle(text);
		HT_AUTO_FREE char *in_llvm = ht_name_as_in_llvm(demangled ? demangled : text);
		*rule = first_match(suppressor, demangled);
		*rule = *rule ? *rule : first_match(suppressor, in_llvm);
	}
	return (uint16_t)*rule;
}

static bool is_new_operator(const char *function)
{
	return ht_starts_with(function, "operator new(") ||
	       ht_starts_with(function, "operator new[](");
}

static void try_alias(struct ht_suppressor *suppressor, uint32_t alias, struct ht_ip_match *match)
{
	const char *name = ht_profile_string(suppressor->profile, alias);
	match->has_callee |= is_new_operator(name);
	match->rule = match->rule ? match->rule : string_rule(suppressor, alias);
	for (size_t i = 0; i < HT_COUNT(callees); i++) {
		if (strcmp(name, callees[i]) != 0)
			continue;
		match->has_callee = true;
		for (size_t rule = suppressor->rule_for_some_callee;
		     rule && !match->rule && rule <= suppressor->respelled.count; rule++)
			if (matches_callee(template_of(suppressor, rule), name))
				match->rule = (uint16_t)rule;
	}
}

/* Must be called for each address in turn. */
static struct ht_ip_match match_ip(struct ht_suppressor *suppressor, size_t index)
{
	const struct ht_profile *profile = suppressor->profile;
	const struct ht_ip *ip = &profile->table.ips.items[index];
	const struct ht_frame *frames = ht_ip_frames(&profile->table, ip);
	uint32_t function = frames[ip->frame_count - 1].function;
	const char *library = ht_base_name(ht_profile_string(profile, ip->module));
	struct ht_ip_match match = {
		.is_in_new =
			is_new_operator(ht_profile_string(profile, function)) &&
			(ht_starts_with(library, "libstdc++") || ht_starts_with(library, "libc++")),
	};
	if (match.is_in_new)
		match.rule = string_rule(suppressor, function);
	else if (ip->module)
		match.rule = string_rule(suppressor, ip->module);
	else if (ip->address)
		match.rule = first_match(suppressor, UNKNOWN_MODULE);
	for (uint32_t i = ip->frame_count; !match.rule && !match.is_in_new && i-- > 0;) {
		match.rule = string_rule(suppressor, frames[i].function);
		match.rule = match.rule ? match.rule : string_rule(suppressor, frames[i].file);
	}
	for (size_t *at = &suppressor->aliases_tried;
	     *at < suppressor->aliases.count && suppressor->aliases.items[*at].ip == index; ++*at)
		if (!match.is_in_new && suppressor->has_own_rules)
			try_alias(suppressor, suppressor->aliases.items[*at].name, &match);
	return match;
}

static struct ht_ip_match match_of(const struct ht_suppressor *suppressor, uint32_t trace)
{
	return suppressor->ip_matches.items[suppressor->profile->table.traces.items[trace].ip];
}

/* One form of operator new may jump to another, so its caller knows best which it was. */
HT_ALWAYS_INLINE uint16_t own_rule(const struct ht_suppressor *suppressor, uint32_t trace)
{
	const struct ht_trace *traces = suppressor->profile->table.traces.items;
	struct ht_ip_match match = match_of(suppressor, trace);
	if (!match.is_in_new || !match.rule)
		return match.rule;
	while (match_of(suppressor, trace).is_in_new)
		trace = traces[trace].parent;
	return match_of(suppressor, trace).has_callee ? 0 : match.rule;
}

static bool lacks_callee(const struct ht_suppressor *suppressor, uint32_t trace)
{
	struct ht_ip_match match = match_of(suppressor, trace);
	return !match.has_callee && !match.is_in_new;
}

static uint16_t known_rule(const struct ht_suppressor *suppressor, uint32_t trace)
{
	uint16_t rule = suppressor->has_matched ? suppressor->trace_rules.items[trace] : 0;
	return !rule && suppressor->rule_for_all_callees && lacks_callee(suppressor, trace)
		       ? suppressor->rule_for_all_callees
		       : rule;
}

uint16_t ht_suppressor_rule(struct ht_suppressor *suppressor, uint32_t trace)
{
	const struct ht_stack_table *table = &suppressor->profile->table;
	while (suppressor->ip_matches.count < table->ips.count) {
		struct ht_ip_match match = match_ip(suppressor, suppressor->ip_matches.count);
		ht_push(&suppressor->ip_matches, match);
		suppressor->has_matched |= match.rule != 0;
	}
	if (!suppressor->has_matched)
		return known_rule(suppressor, trace);
	size_t next = suppressor->trace_rules.count;
	ht_extend(&suppressor->trace_rules, (size_t)trace + 1);
	for (uint16_t *rules = suppressor->trace_rules.items; next <= trace; next++) {
		uint32_t parent = table->traces.items[next].parent;
		uint16_t rule = parent ? rules[parent] : 0;
		rules[next] = rule ? rule : own_rule(suppressor, (uint32_t)next);
	}
	return known_rule(suppressor, trace);
}

void ht_suppressor_begin(struct ht_suppressor *suppressor)
{
	if (suppressor->has_own_rules)
		forget_matches(suppressor); /* Generated code may have been named since. */
	ht_suppressor_rule(suppressor, (uint32_t)suppressor->profile->table.traces.count - 1);
}

void ht_suppressor_apply(struct ht_suppressor *suppressor, struct ht_stack *stack)
{
	struct ht_profile *profile = suppressor->profile;
	uint16_t rule = known_rule(suppressor, stack->trace);
	int64_t bytes = stack->costs.of[HT_COST_LEAKED];
	if (!rule) {
		if (bytes && lacks_callee(suppressor, stack->trace))
			suppressor->bytes_in_doubt += bytes;
		return;
	}
	profile->suppressions.items[rule - 1].stacks++;
	profile->suppressions.items[rule - 1].bytes += bytes;
	profile->totals.suppressed_bytes += bytes;
	if (bytes && suppressor->has_late_rules)
		ht_map_put(&suppressor->late_traces, stack->trace, 1);
	stack->costs.of[HT_COST_LEAKED] = stack->blocks.live = 0;
}

void ht_suppressor_finish(struct ht_suppressor *suppressor)
{
	struct ht_profile *profile = suppressor->profile;
	int64_t bytes_in_doubt = suppressor->bytes_in_doubt;
	if (bytes_in_doubt && suppressor->rule_for_some_callee)
		ht_messages_add(&profile->warnings,
				"`" PREFIX
				"%s` was not applied to %s of leaks, since the recording "
				"does not tell which allocation function made them; name their "
				"caller instead",
				template_of(suppressor, suppressor->rule_for_some_callee),
				ht_format_bytes(bytes_in_doubt).text);
}
