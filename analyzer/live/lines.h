/* The live view's lines of text, which the screen and the plain summaries share. */
#pragma once

#include "analyzer/live/board.h"
#include "analyzer/report/report.h"

/* Each of these prints whole lines to report->out, and uses only that and the style. */

/* The program, its totals and its latest warning. `state` is a word such as "running". */
void ht_print_live_totals(struct ht_report *report, const struct ht_board *board,
			  const char *state);
void ht_print_live_headings(struct ht_report *report, enum ht_live_order order, const char *title);
void ht_print_live_site(struct ht_report *report, const struct ht_board *board,
			enum ht_live_order order, uint32_t number);
/* A table of the sites that have grown most, unless none has. */
void ht_print_growing_sites(struct ht_report *report, const struct ht_board *board, size_t most);

void ht_print_caller_headings(struct ht_report *report, const struct ht_board *board);
void ht_print_live_caller(struct ht_report *report, const struct ht_board *board, size_t index);

const char *ht_live_order_title(enum ht_live_order order);
