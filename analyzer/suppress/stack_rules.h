/*
 * The leak rules of Valgrind's suppression files. A rule describes a stack from the allocation
 * function outwards, frame by frame, and says which kinds of leaks it is for.
 */
#pragma once

#include "analyzer/base/intern.h"
#include "common/format/cursor.h"

enum {
	HT_LEAK_DIRECT = 1 << 0,
	HT_LEAK_INDIRECT = 1 << 1,
	HT_LEAK_REACHABLE = 1 << 2, /* With Valgrind's "possible", since any pointer counts here. */
	HT_ALL_LEAKS = HT_LEAK_DIRECT | HT_LEAK_INDIRECT | HT_LEAK_REACHABLE
};

enum ht_frame_test {
	HT_TEST_ANY_FRAMES, /* `...` */
	HT_TEST_FUNCTION,
	HT_TEST_OBJECT,
	HT_TEST_SOURCE
};

struct ht_frame_pattern {
	enum ht_frame_test test;
	char *text;    /* `*` and `?` are wildcards. */
	uint32_t line; /* 0 for any. */
};

struct ht_stack_rule {
	char *name; /* With its file and line. */
	unsigned kinds;
	HT_ARRAY(uint32_t) frames; /* Indices into the patterns, innermost first. */
};

/* Zero-initialise it. */
struct ht_stack_rules {
	HT_ARRAY(struct ht_stack_rule) rules;
	HT_ARRAY(struct ht_frame_pattern) patterns; /* Each distinct one once. */
	struct ht_interner lines;		    /* Line N is pattern N - 1. */
};

/* Set the first two and zero the rest. */
struct ht_stack_rule_parser {
	struct ht_stack_rules *rules;
	const char *path;
	enum {
		HT_OUTSIDE_RULE,
		HT_BEFORE_RULE_NAME,
		HT_BEFORE_RULE_KIND,
		HT_IN_LEAK_RULE,
		HT_IN_OTHER_RULE
	} state;
	uint64_t first_line;
};

/* Takes a rule's `{`, or any of its later lines. The line is trimmed, and is not a comment. */
struct ht_error *ht_stack_rule_parse(struct ht_stack_rule_parser *parser, struct ht_slice line,
				     uint64_t line_number);
void ht_stack_rules_deinit(struct ht_stack_rules *rules);
