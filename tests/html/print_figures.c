/*
 * Prints figures as the text reports spell them, for test_page_rules.py. Each line of the input is
 * two integers. Each line of the output is the first as bytes, as a count, as a time and as a share
 * of the second, between tabs.
 */
#include <stdio.h>

#include "analyzer/report/units.h"

int main(void)
{
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		char *rest;
		int64_t value = strtoll(line, &rest, 10);
		int64_t whole = strtoll(rest, NULL, 10);
		printf("%s\t%s\t%s\t%s\n", ht_format_bytes(value).text, ht_format_count(value).text,
		       ht_format_time(value).text, ht_format_share(value, whole).text);
	}
	return 0;
}
