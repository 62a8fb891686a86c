/* Leak suppressions, in LeakSanitizer's syntax and with heaptrack_print's meaning. */
#pragma once

#include "analyzer/replay/query.h"
#include "common/format/cursor.h"

/* Finds the rule for each trace as the table grows. Rules count from 1, with 0 for none. */
struct ht_suppressor {
	struct ht_profile *profile; /* Its `suppressions` are the rules. */
	bool has_own_rules;
	HT_ARRAY(uint32_t) string_rules;
	HT_ARRAY(uint16_t) ip_rules;
	HT_ARRAY(uint16_t) trace_rules;
};

/* Adds the patterns of a file to the query. */
struct ht_error *ht_suppressions_read(const char *path, struct ht_query *query);
bool ht_suppression_matches(const char *pattern, const char *text);

void ht_suppressor_init(struct ht_suppressor *suppressor, struct ht_profile *profile,
			const struct ht_query *query);
void ht_suppressor_deinit(struct ht_suppressor *suppressor);
/* `text` is one line of a suppression file, and a newline must follow it in memory. */
void ht_suppressor_add_embedded(struct ht_suppressor *suppressor, struct ht_slice text);
uint16_t ht_suppressor_rule(struct ht_suppressor *suppressor, uint32_t trace);
/* Moves the matching stacks' leaks to the suppressed total. */
void ht_suppressor_apply(struct ht_suppressor *suppressor);
