/* The summary's chart of the heap and the resident set over time. */
#pragma once

#include "analyzer/report/terminal.h"

/* Prints nothing for a diff, a merge, or too narrow a terminal. */
void ht_print_chart(struct ht_report *report);
