#include "analyzer/profile/timeline.h"

void ht_timeline_deinit(struct ht_timeline *timeline)
{
	ht_for_each (moment, &timeline->moments)
		free(moment->changes.items);
	free(timeline->moments.items);
	free(timeline->points.items);
	free(timeline->marks.items);
	*timeline = (struct ht_timeline){ 0 };
}
