/* The parts of the summary, which the text report shows when no view replaces it. */
#pragma once

#include "analyzer/report/terminal.h"

void ht_print_totals(struct ht_report *report);
void ht_print_sites(struct ht_report *report);
