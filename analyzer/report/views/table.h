/*
 * The table of views. To add one, define `const struct ht_view ht_NAME_view` in a new file in this
 * folder, and add a row here. The command line, --help, and the text and JSON reports all follow
 * the table.
 */
#pragma once

#include "analyzer/report/views/view.h"

/* In the order in which the text report prints them. */
/* clang-format off */
#define HT_VIEWS(ROW) \
	ROW(memory) \
	ROW(threads) \
	ROW(tree) \
	ROW(groups) \
	ROW(processes) \
	ROW(site) \
	ROW(growth) \
	ROW(holders) \
	ROW(histogram) \
	ROW(suppressions)
/* clang-format on */

#define HT_DECLARE_VIEW(name) extern const struct ht_view ht_##name##_view;
HT_VIEWS(HT_DECLARE_VIEW)

#define HT_NUMBER_VIEW(name) HT_VIEW_##name,
enum ht_view_id {
	HT_VIEWS(HT_NUMBER_VIEW) HT_VIEW_COUNT
};

extern const struct ht_view *const ht_views[HT_VIEW_COUNT];

bool ht_view_is_chosen(enum ht_view_id id, const struct ht_report_options *options);
/* Whether the text report has the summary, which it does unless a view replaces it. */
bool ht_shows_summary(const struct ht_report_options *options);
