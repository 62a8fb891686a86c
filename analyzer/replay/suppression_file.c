#include "analyzer/replay/suppression_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "analyzer/read/lines.h"
#include "analyzer/replay/suppressions.h"

enum {
	MAX_PATTERNS = UINT16_MAX / 2
};

static struct ht_error *add_pattern(struct ht_query *query, struct ht_cursor line)
{
	struct ht_slice pattern;
	if (!ht_parse_suppression(&line, &pattern))
		return ht_error_create("expected `" HT_SUPPRESSION_PREFIX "PATTERN`, a # comment, "
				       "or a line with only the `{` of a Valgrind rule");
	if (query->suppressions.count >= MAX_PATTERNS)
		return ht_error_create("more than %d suppressions", MAX_PATTERNS);
	char *copy = strndup(pattern.bytes, pattern.length);
	ht_must(copy);
	ht_push(&query->suppressions, copy);
	return NULL;
}

/* Valgrind prints the rules that it generates among messages that begin with `==PID==`. */
static bool is_remark(struct ht_slice text)
{
	return !text.length || *text.bytes == '#' || !strncmp(text.bytes, "==", 2);
}

static struct ht_error *read_rules(struct ht_lines *lines, const char *path, struct ht_query *query,
				   uint64_t *line_number)
{
	struct ht_stack_rule_parser parser = { .rules = &query->stack_rules, .path = path };
	for (;; ++*line_number) {
		struct ht_cursor line;
		struct ht_error *error = ht_lines_next(lines, &line);
		if (error)
			return error;
		if (!line.at)
			break;
		if (ht_line_has_bare_cr(line))
			return ht_error_create(HT_BARE_CR_MESSAGE);
		struct ht_slice text = ht_cursor_rest(&(struct ht_cursor){ line.at });
		if (is_remark(text))
			continue;
		error = parser.state != HT_OUTSIDE_RULE || ht_slice_is(text, "{")
				? ht_stack_rule_parse(&parser, text, *line_number)
				: add_pattern(query, line);
		if (error)
			return error;
	}
	*line_number = parser.first_line;
	return parser.state == HT_OUTSIDE_RULE ? NULL : ht_error_create("this rule lacks its `}`");
}

struct ht_error *ht_suppressions_read(const char *path, struct ht_query *query)
{
	HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ht_error_from_errno(errno, "cannot open the suppressions in %s", path);
	struct ht_file_status status = { 0 };
	struct ht_lines lines = { .source = ht_source_as_utf8(ht_source_from_fd(fd, &status)) };
	uint64_t line_number = 1;
	struct ht_error *cause = read_rules(&lines, path, query, &line_number);
	lines.source->destroy(lines.source);
	ht_lines_deinit(&lines);
	if (!cause)
		return NULL;
	struct ht_error *error =
		ht_error_create("%s: line %" PRIu64 ": %s", path, line_number, cause->message);
	ht_error_destroy(cause);
	return error;
}
