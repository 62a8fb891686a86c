#include "analyzer/report/views/table.h"

_Static_assert((int)HT_VIEW_COUNT <= (int)HT_MAX_VIEWS, "raise HT_MAX_VIEWS");

#define ADDRESS(name) &ht_##name##_view,
const struct ht_view *const ht_views[HT_VIEW_COUNT] = { HT_VIEWS(ADDRESS) };

bool ht_view_is_chosen(enum ht_view_id id, const struct ht_report_options *options)
{
	return ht_views[id]->flag ? options->view_flags[id] : ht_views[id]->is_chosen(options);
}

bool ht_shows_summary(const struct ht_report_options *options)
{
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++)
		if (ht_view_is_chosen(id, options) && !ht_views[id]->keeps_summary)
			return false;
	return true;
}
