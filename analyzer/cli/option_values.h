/* Parsers for the values of options. Each stores into `field`, a member of `options`. */
#pragma once

#include "analyzer/cli/options.h"

typedef struct ht_error *ht_value_parser(struct ht_analyzer_options *options, void *field,
					 const char *value);

ht_value_parser ht_set_flag;	    /* bool */
ht_value_parser ht_parse_choice;    /* enum ht_choice; no value means yes. */
ht_value_parser ht_parse_string;    /* const char * */
ht_value_parser ht_parse_list_item; /* struct ht_words */
ht_value_parser ht_parse_count;	    /* uint32_t */
ht_value_parser ht_parse_positive;  /* uint32_t */
ht_value_parser ht_parse_percent;   /* double */
ht_value_parser ht_parse_cost;	    /* enum ht_cost */
ht_value_parser ht_parse_grouping;  /* enum ht_grouping */
ht_value_parser ht_parse_time;	    /* struct ht_time */
ht_value_parser ht_parse_moment;    /* The same, for a time before which nothing is needed. */
ht_value_parser ht_parse_interval;  /* int64_t, in ms */
ht_value_parser ht_parse_format;    /* const struct ht_format * */
ht_value_parser ht_parse_crates;    /* struct ht_patterns */
ht_value_parser ht_parse_pattern;   /* struct ht_patterns */

/* HT_DEFAULT if the word is not one of heaptrack_print's booleans. */
enum ht_choice ht_choice_of(const char *word);
