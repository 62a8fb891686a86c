/*
 * Leak suppressions, with LeakSanitizer's syntax and meaning. As in heaptrack_print, the outermost
 * frame that matches gets the credit.
 */
#pragma once

#include "analyzer/replay/query.h"
#include "analyzer/suppress/stack_matcher.h"
#include "common/format/cursor.h"

#define HT_SUPPRESSION_PREFIX "leak:"

struct ht_ip_match {
	uint16_t rule;
	/* The address is in the C++ library's operator new, which LeakSanitizer replaces. */
	bool is_in_new;
	bool has_callee; /* An alias tells which allocation function it calls. */
};

/* Finds the rule for each trace as the table grows. Rules count from 1, with 0 for none. */
struct ht_suppressor {
	struct ht_profile *profile; /* Its `suppressions` are the rules. */
	bool has_own_rules;
	bool has_late_rules; /* Some came after the first allocation. */
	bool is_for_heap;
	struct ht_patterns respelled; /* For each rule: as the recording spells it, or NULL. */
	/* The first rules that match every allocation function, and any. */
	uint16_t rule_for_all_callees;
	uint16_t rule_for_some_callee;
	struct ht_ip_aliases aliases;
	size_t aliases_tried;
	HT_ARRAY(uint32_t) string_rules;
	HT_ARRAY(struct ht_ip_match) ip_matches;
	bool has_matched; /* Until some address has, no trace needs a rule. */
	HT_ARRAY(uint16_t) trace_rules;
	int64_t bytes_in_doubt; /* Leaks whose allocation function is unknown. */
	/* The traces that rules have suppressed which were not known as their blocks came. */
	struct ht_index_map late_traces;
};

/* Gives an empty pattern for a blank line or a comment. */
bool ht_parse_suppression(struct ht_cursor *line, struct ht_slice *ret);

void ht_suppressor_init(struct ht_suppressor *suppressor, struct ht_profile *profile,
			const struct ht_query *query);
void ht_suppressor_deinit(struct ht_suppressor *suppressor);
/* `text` is one line of a suppression file, and a newline must follow it in memory. */
void ht_suppressor_add_embedded(struct ht_suppressor *suppressor, struct ht_slice text);
/* Gives the table's last address another name. */
void ht_suppressor_add_alias(struct ht_suppressor *suppressor, struct ht_slice name);
uint16_t ht_suppressor_rule(struct ht_suppressor *suppressor, uint32_t trace);

/* At the end, these move the matching stacks' leaks to the suppressed total. Apply it to each. */
void ht_suppressor_begin(struct ht_suppressor *suppressor);
void ht_suppressor_apply(struct ht_suppressor *suppressor, struct ht_stack *stack);
void ht_suppressor_finish(struct ht_suppressor *suppressor);
