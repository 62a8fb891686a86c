/* A chart of live bytes over time, with the resident set if the points have it. */
#pragma once

#include "analyzer/report/terminal.h"

/* `measure` names the bytes. Prints nothing for too few points, or too narrow a terminal. */
void ht_print_chart(struct ht_report *report, const struct ht_timeline *timeline,
		    const char *measure);
