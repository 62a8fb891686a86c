#include "analyzer/replay/part_replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "analyzer/base/times.h"

void ht_part_replay_begin(struct ht_part_replay *parts, const struct ht_part_record *part)
{
	struct ht_profile *profile = parts->ledger->profile;
	struct ht_replay_clock *clock = parts->clock;
	bool is_first = !profile->parts.count;
	struct ht_part_span *span = is_first ? NULL : ht_last(&profile->parts);
	int64_t start_ms = (int64_t)part->start_ms;
	parts->continues = !is_first && parts->was_ended && part->number == span->last + 1;
	parts->was_ended = false;
	profile->is_rotated = true;
	ht_residency_forget_areas(parts->residency);
	if (parts->continues) {
		span->last = part->number;
		return;
	}
	if (!is_first) {
		span->to_ms = clock->last_tick_ms;
		if (clock->window != HT_WINDOW_CLOSED) {
			ht_mappings_unmap(parts->mappings,
					  &(struct ht_page_range_record){ .size = UINT64_MAX });
			ht_ledger_forget_live(parts->ledger);
		}
	} else {
		profile->start_ms = profile->threads.items->start_ms = start_ms;
	}
	ht_push(&profile->parts, (struct ht_part_span){ part->number, part->number, start_ms, 0 });
	ht_clock_jump(clock, start_ms);
}

static struct ht_figure name_parts(uint64_t first, uint64_t last)
{
	struct ht_figure names;
	if (first == last)
		snprintf(names.text, sizeof(names.text), "part %" PRIu32, (uint32_t)first);
	else
		snprintf(names.text, sizeof(names.text), "parts %" PRIu32 " to %" PRIu32,
			 (uint32_t)first, (uint32_t)last);
	return names;
}

static void warn_of_gap(const struct ht_part_replay *parts, const struct ht_part_span *before)
{
	const struct ht_part_span *after = before + 1;
	bool is_cut = after->first <= before->last + 1;
	ht_messages_add(
		&parts->ledger->profile->warnings,
		"there is a gap from %s to %s, since %s %s; its calls and its peak are left "
		"out%s",
		ht_format_time(before->to_ms).text, ht_format_time(after->from_ms).text,
		is_cut ? name_parts(before->last, before->last).text
		       : name_parts(before->last + 1, after->first - 1).text,
		is_cut				   ? "is cut short"
		: after->first == before->last + 2 ? "is missing"
						   : "are missing",
		ht_clock_selects_births(parts->clock)
			? ", and so is any block that was allocated before its end"
			: "");
}

void ht_part_replay_finish(struct ht_part_replay *parts)
{
	struct ht_profile *profile = parts->ledger->profile;
	const struct ht_query *query = parts->clock->query;
	if (!profile->parts.count)
		return;
	struct ht_part_span *first = profile->parts.items, *last = ht_last(&profile->parts);
	last->to_ms = parts->clock->last_tick_ms;
	for (const struct ht_part_span *span = first; span != last; span++)
		warn_of_gap(parts, span);
	if (query->from.ms && query->from.ms < first->from_ms)
		ht_messages_add(&profile->warnings,
				"--from %s is before the oldest part that is there, so the window "
				"begins at %s",
				query->from.text, ht_format_time(first->from_ms).text);

	struct ht_figure from = ht_format_date(profile->wall_ms + first->from_ms);
	struct ht_figure to = ht_format_date(profile->wall_ms + last->to_ms);
	size_t day_length = strcspn(from.text, " ") + 1;
	bool is_whole = first->first == 1 &&
			strcmp(ht_profile_string(profile, profile->ending), HT_END_ROTATION) != 0;
	if (query->with_children && is_whole)
		return;
	bool is_chosen = profile->is_windowed || query->with_all_parts || query->with_children;
	ht_messages_add(&profile->scope, "%s of a rotated recording, from %s to %s%s%s",
			name_parts(first->first, last->last).text, from.text,
			to.text + (strncmp(from.text, to.text, day_length) ? 0 : day_length),
			first->first > 1 && !query->from.text && !query->is_net
				? "; older blocks count as live, but not as calls"
				: "",
			is_whole || is_chosen ? "" : "; --all-parts adds the others");
}
