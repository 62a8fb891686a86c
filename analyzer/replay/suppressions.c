#include "analyzer/replay/suppressions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "analyzer/profile/names.h"
#include "analyzer/read/lines.h"

#define PREFIX "leak:"
#define NOT_TRIED UINT32_MAX

enum {
	MAX_RULES = UINT16_MAX
};

/* One-off allocations of glibc and GLib: the set that heaptrack_print leaves out. */
static const char *const builtin_patterns[] = {
	"__new_exitfn",	  "__nss_module_allocate", "__gconv_read_conf", "tzset_internal",
	"dl_open_worker", "g_main_context_new",	   "g_thread_self",
};

/* Gives an empty pattern for a blank line or a comment. */
static bool parse_line(struct ht_cursor *line, struct ht_slice *ret)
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

static struct ht_error *read_patterns(struct ht_lines *lines, struct ht_query *query,
				      uint64_t *line_number)
{
	for (;; ++*line_number) {
		struct ht_cursor line;
		struct ht_slice pattern;
		struct ht_error *error = ht_lines_next(lines, &line);
		if (error || !line.at)
			return error;
		if (ht_line_has_bare_cr(line))
			return ht_error_create(HT_BARE_CR_MESSAGE);
		if (!parse_line(&line, &pattern))
			return ht_error_create("expected `" PREFIX "PATTERN` or a # comment");
		if (!pattern.length)
			continue;
		if (query->suppressions.count >= MAX_RULES / 2)
			return ht_error_create("more than %d suppressions", MAX_RULES / 2);
		char *copy = strndup(pattern.bytes, pattern.length);
		ht_must(copy);
		ht_push(&query->suppressions, copy);
	}
}

struct ht_error *ht_suppressions_read(const char *path, struct ht_query *query)
{
	HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ht_error_from_errno(errno, "cannot open the suppressions in %s", path);
	struct ht_file_status status = { 0 };
	struct ht_lines lines = { .source = ht_source_as_utf8(ht_source_from_fd(fd, &status)) };
	uint64_t line_number = 1;
	struct ht_error *cause = read_patterns(&lines, query, &line_number);
	lines.source->destroy(lines.source);
	ht_lines_deinit(&lines);
	if (!cause)
		return NULL;
	struct ht_error *error =
		ht_error_create("%s: line %" PRIu64 ": %s", path, line_number, cause->message);
	ht_error_destroy(cause);
	return error;
}

bool ht_suppression_matches(const char *pattern, const char *text)
{
	bool is_anchored = *pattern == '^';
	const char *end = text + strlen(text);
	for (pattern += is_anchored; *pattern; is_anchored = false) {
		size_t length = strcspn(pattern, "*");
		if (!pattern[length] && pattern[length - 1] == '$') {
			size_t left = (size_t)(end - text);
			length--;
			return (is_anchored ? left == length : left >= length) &&
			       !memcmp(end - length, pattern, length);
		}
		const char *found = memmem(text, (size_t)(end - text), pattern, length);
		if (!found || (is_anchored && found != text))
			return false;
		text = found + length;
		pattern += length + (pattern[length] == '*');
	}
	return true;
}

static void add_rule(struct ht_suppressor *suppressor, struct ht_slice pattern)
{
	struct ht_profile *profile = suppressor->profile;
	uint32_t string = ht_intern_printable(&profile->table.strings, pattern);
	if (!string || profile->is_windowed || profile->suppressions.count == MAX_RULES)
		return;
	ht_for_each (rule, &profile->suppressions)
		if (rule->pattern == string)
			return;
	ht_push(&profile->suppressions, (struct ht_suppression_use){ .pattern = string });
	suppressor->string_rules.count = suppressor->ip_rules.count = 0;
	suppressor->trace_rules.count = 0;
}

void ht_suppressor_init(struct ht_suppressor *suppressor, struct ht_profile *profile,
			const struct ht_query *query)
{
	*suppressor = (struct ht_suppressor){ .profile = profile,
					      .has_own_rules = query->suppressions.count != 0 };
	ht_for_each (pattern, &query->suppressions)
		add_rule(suppressor, ht_slice_of(*pattern));
	for (size_t i = 0; i < HT_COUNT(builtin_patterns) && !query->no_builtin_suppressions; i++)
		add_rule(suppressor, ht_slice_of(builtin_patterns[i]));
}

void ht_suppressor_deinit(struct ht_suppressor *suppressor)
{
	free(suppressor->string_rules.items);
	free(suppressor->ip_rules.items);
	free(suppressor->trace_rules.items);
}

void ht_suppressor_add_embedded(struct ht_suppressor *suppressor, struct ht_slice text)
{
	struct ht_cursor line = { text.bytes };
	struct ht_slice pattern;
	if (!parse_line(&line, &pattern)) {
		ht_messages_add(&suppressor->profile->warnings,
				"an embedded suppression is not `" PREFIX
				"PATTERN`, and is ignored");
		return;
	}
	suppressor->has_own_rules = true;
	add_rule(suppressor, pattern);
}

static uint16_t first_match(const struct ht_profile *profile, const char *text)
{
	for (size_t i = 0; i < profile->suppressions.count; i++)
		if (ht_suppression_matches(
			    ht_profile_string(profile, profile->suppressions.items[i].pattern),
			    text))
			return (uint16_t)(i + 1);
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
	*rule = first_match(suppressor->profile, text);
	if (!*rule && suppressor->has_own_rules) {
		/* People write rules with the names that reports show. */
		HT_AUTO_FREE char *demangled = ht_name_demangle(text);
		*rule = demangled ? first_match(suppressor->profile, demangled) : 0;
	}
	return (uint16_t)*rule;
}

static uint16_t ip_rule(struct ht_suppressor *suppressor, const struct ht_ip *ip)
{
	uint16_t rule = string_rule(suppressor, ip->module);
	const struct ht_frame *frames = ht_ip_frames(&suppressor->profile->table, ip);
	for (uint32_t i = ip->frame_count; !rule && i-- > 0;) {
		rule = string_rule(suppressor, frames[i].function);
		rule = rule ? rule : string_rule(suppressor, frames[i].file);
	}
	return rule;
}

uint16_t ht_suppressor_rule(struct ht_suppressor *suppressor, uint32_t trace)
{
	const struct ht_stack_table *table = &suppressor->profile->table;
	while (suppressor->ip_rules.count < table->ips.count) {
		uint16_t rule = ip_rule(suppressor, &table->ips.items[suppressor->ip_rules.count]);
		ht_push(&suppressor->ip_rules, rule);
	}
	while (suppressor->trace_rules.count <= trace) {
		/* If several frames match, the rule of the outermost one counts. */
		const struct ht_trace *next = &table->traces.items[suppressor->trace_rules.count];
		uint16_t rule = next->parent ? suppressor->trace_rules.items[next->parent] : 0;
		ht_push(&suppressor->trace_rules,
			rule ? rule : suppressor->ip_rules.items[next->ip]);
	}
	return suppressor->trace_rules.items[trace];
}

void ht_suppressor_apply(struct ht_suppressor *suppressor)
{
	struct ht_profile *profile = suppressor->profile;
	ht_for_each (stack, &profile->stacks) {
		uint16_t rule = ht_suppressor_rule(suppressor, stack->trace);
		if (!rule)
			continue;
		int64_t bytes = stack->costs.of[HT_COST_LEAKED];
		profile->suppressions.items[rule - 1].stacks++;
		profile->suppressions.items[rule - 1].bytes += bytes;
		profile->totals.suppressed_bytes += bytes;

		stack->costs.of[HT_COST_LEAKED] = 0;
	}
}
