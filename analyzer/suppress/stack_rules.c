#include "analyzer/suppress/stack_rules.h"

#include <inttypes.h>

#include "analyzer/profile/names.h"

#define KINDS_PREFIX "match-leak-kinds:"
#define BLANKS " \t"

static void add_rule(struct ht_stack_rule_parser *parser, const char *name)
{
	struct ht_text label = { 0 };
	ht_text_printf(&label, "%s (%s:%" PRIu64 ")", name, ht_base_name(parser->path),
		       parser->first_line);
	ht_push(&parser->rules->rules,
		(struct ht_stack_rule){ .name = ht_copy_string(ht_text_string(&label)),
					.kinds = HT_ALL_LEAKS });
	ht_text_deinit(&label);
}

/* The line is like `Memcheck:Leak` or `drd,Helgrind:Race`. */
static struct ht_error *parse_rule_kind(struct ht_stack_rule_parser *parser, char *line)
{
	char *tools = strsep(&line, ":");
	if (!line || !strcmp(tools, "fun") || !strcmp(tools, "obj") || !strcmp(tools, "src"))
		return ht_error_create("expected `Memcheck:Leak` or another kind; a rule's first "
				       "line is its name");
	bool is_memchecks = false;
	for (const char *tool; (tool = strsep(&tools, "," BLANKS));)
		is_memchecks |= !strcasecmp(tool, "Memcheck");
	bool is_leak = is_memchecks && !strcasecmp(line + strspn(line, BLANKS), "Leak");
	parser->state = is_leak ? HT_IN_LEAK_RULE : HT_IN_OTHER_RULE;
	if (!is_leak)
		free(parser->rules->rules.items[--parser->rules->rules.count].name);
	return NULL;
}

static struct ht_error *parse_leak_kinds(struct ht_stack_rule *rule, char *list)
{
	static const struct {
		const char *word;
		unsigned kinds;
	} known[] = { { "definite", HT_LEAK_DIRECT },
		      { "indirect", HT_LEAK_INDIRECT },
		      { "possible", HT_LEAK_REACHABLE },
		      { "reachable", HT_LEAK_REACHABLE },
		      { "all", HT_ALL_LEAKS },
		      { "none", 0 },
		      { "", 0 } };
	rule->kinds = 0;
	for (const char *word; (word = strsep(&list, "," BLANKS));) {
		size_t i = 0;
		while (i < HT_COUNT(known) && strcasecmp(word, known[i].word) != 0)
			i++;
		if (i == HT_COUNT(known))
			return ht_error_create("`%s` is no kind of leak; expected definite, "
					       "indirect, possible, reachable, all or none",
					       word);
		rule->kinds |= known[i].kinds;
	}
	return NULL;
}

static bool parse_pattern(const char *line, struct ht_frame_pattern *ret)
{
	static const char *const prefixes[] = {
		[HT_TEST_FUNCTION] = "fun:", [HT_TEST_OBJECT] = "obj:", [HT_TEST_SOURCE] = "src:"
	};
	*ret = (struct ht_frame_pattern){ .test = HT_TEST_ANY_FRAMES };
	for (enum ht_frame_test test = HT_TEST_FUNCTION; test < HT_COUNT(prefixes); test++)
		ret->test = ht_starts_with(line, prefixes[test]) ? test : ret->test;
	if (ret->test == HT_TEST_ANY_FRAMES)
		return !strcmp(line, "...");
	line += strlen(prefixes[ret->test]);
	ret->text = ht_copy_string(line + strspn(line, BLANKS));
	char *colon = ret->test == HT_TEST_SOURCE ? strrchr(ret->text, ':') : NULL;
	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
		ret->line = (uint32_t)strtoul(colon + 1, NULL, 10);
		*colon = '\0';
	}
	return true;
}

static struct ht_error *parse_frame(struct ht_stack_rules *rules, const char *line)
{
	if (!ht_interner_find(&rules->lines, ht_slice_of(line))) {
		struct ht_frame_pattern pattern;
		if (!parse_pattern(line, &pattern))
			return ht_error_create("expected `fun:NAME`, `obj:PATH`, `src:FILE`, `...` "
					       "or the rule's `}`");
		ht_push(&rules->patterns, pattern);
	}
	ht_push(&ht_last(&rules->rules)->frames, ht_intern_string(&rules->lines, line) - 1);
	return NULL;
}

static struct ht_error *end_rule(struct ht_stack_rule_parser *parser)
{
	bool has_frame = parser->state == HT_IN_OTHER_RULE;
	if (parser->state == HT_IN_LEAK_RULE)
		has_frame = ht_last(&parser->rules->rules)->frames.count != 0;
	parser->state = HT_OUTSIDE_RULE;
	return has_frame
		       ? NULL
		       : ht_error_create("the rule ends too soon; it needs a name, a kind such as "
					 "`Memcheck:Leak`, and a frame, each on its own line");
}

struct ht_error *ht_stack_rule_parse(struct ht_stack_rule_parser *parser, struct ht_slice line,
				     uint64_t line_number)
{
	if (ht_slice_is(line, "{")) {
		if (parser->state != HT_OUTSIDE_RULE)
			return ht_error_create("the rule from line %" PRIu64 " lacks its `}`",
					       parser->first_line);
		parser->first_line = line_number;
		parser->state = HT_BEFORE_RULE_NAME;
		return NULL;
	}
	if (ht_slice_is(line, "}"))
		return end_rule(parser);
	HT_AUTO_FREE char *text = strndup(line.bytes, line.length);
	ht_must(text);
	switch (parser->state) {
	case HT_BEFORE_RULE_NAME:
		add_rule(parser, text);
		parser->state = HT_BEFORE_RULE_KIND;
		return NULL;
	case HT_BEFORE_RULE_KIND:
		return parse_rule_kind(parser, text);
	case HT_IN_LEAK_RULE:
		return ht_starts_with(text, KINDS_PREFIX)
			       ? parse_leak_kinds(ht_last(&parser->rules->rules),
						  text + strlen(KINDS_PREFIX))
			       : parse_frame(parser->rules, text);
	default:
		return NULL;
	}
}

void ht_stack_rules_deinit(struct ht_stack_rules *rules)
{
	ht_for_each (rule, &rules->rules) {
		free(rule->name);
		free(rule->frames.items);
	}
	ht_for_each (pattern, &rules->patterns)
		free(pattern->text);
	free(rules->rules.items);
	free(rules->patterns.items);
	ht_interner_deinit(&rules->lines);
}
