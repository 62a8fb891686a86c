/*
 * The command line. One table in options.c, with the tables of views and formats, drives both
 * parsing and --help.
 */
#pragma once

#include "analyzer/cli/conditions.h"
#include "analyzer/cli/formats.h"
#include "analyzer/replay/query.h"

struct ht_report_output {
	const char *path; /* NULL for standard output. */
	const struct ht_format *format;
};

struct ht_words {
	const char **items;
	size_t count;
	size_t capacity;
};

struct ht_analyzer_options {
	struct ht_words paths;
	const char *base_path;
	struct ht_words suppression_paths;
	HT_ARRAY(struct ht_report_output) outputs;
	HT_ARRAY(struct ht_condition) conditions;
	const struct ht_format *format;
	const char *function_filter;
	struct ht_query query;
	struct ht_folding_rules folding;
	struct ht_report_options report;
	uint32_t width;
	bool is_live;
	int64_t interval_ms;
	enum ht_choice colour;
	enum ht_choice shorten;
	enum ht_choice pages_as_heap;
	enum ht_choice expand_recursion;
	bool has_collapse_option;
	bool has_expand_option;
	bool help;
	bool version;
};

/* An error is a usage error. On error, too, the caller must deinit *ret. */
struct ht_error *ht_options_parse(int argc, char **argv, struct ht_analyzer_options *ret);
void ht_options_deinit(struct ht_analyzer_options *options);
void ht_options_print_help(FILE *out);
