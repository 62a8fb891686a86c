#include "analyzer/fold/filter.h"

static void filter_moments(struct ht_timeline *timeline, const struct ht_stacks *stacks,
			   const bool *traces)
{
	ht_for_each (moment, &timeline->moments)
		ht_for_each (change, &moment->changes)
			if (!traces[stacks->items[change->stack].trace])
				*change = (struct ht_change){ .stack = change->stack };
}

void ht_filter_by_function(struct ht_profile *profile, const struct ht_folding *folding,
			   const char *text)
{
	const struct ht_stack_table *table = &profile->table;
	HT_AUTO_FREE bool *ips = ht_new(bool, table->ips.count);
	for (size_t i = 1; i < table->ips.count; i++) {
		const struct ht_ip *ip = &table->ips.items[i];
		for (uint32_t frame = ip->first_frame; frame < ip->first_frame + ip->frame_count;
		     frame++) {
			const struct ht_span *span =
				ht_span_at(folding, folding->frame_spans[frame]);
			ips[i] |= strstr(span->name, text) || strstr(span->full_name, text) ||
				  strstr(ht_profile_string(profile,
							   table->frames.items[frame].function),
					 text);
		}
	}
	HT_AUTO_FREE bool *traces = ht_new(bool, table->traces.count);
	for (size_t i = 1; i < table->traces.count; i++)
		traces[i] = ips[table->traces.items[i].ip] || traces[table->traces.items[i].parent];

	bool has_match = false;
	ht_for_each (stack, &profile->stacks) {
		has_match |= traces[stack->trace];
		if (!traces[stack->trace])
			*stack = (struct ht_stack){ .trace = stack->trace };
	}
	filter_moments(&profile->timeline, &profile->stacks, traces);
	ht_for_each (process, &profile->processes)
		filter_moments(&process->timeline, &profile->stacks, traces);
	ht_messages_add(&profile->scope,
			"only stacks through `%s`; the totals, chart, memory, threads and sizes "
			"are of all",
			text);
	if (!has_match)
		ht_messages_add(&profile->warnings, "no function's name contains `%s`", text);
}
