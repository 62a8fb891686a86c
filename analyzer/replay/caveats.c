#include "analyzer/replay/caveats.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyzer/base/times.h"

enum {
	MARKS_TO_LIST = 8,
	LONG_RUN_MS = 600000
};

static struct ht_error *missing_mark(const struct ht_profile *profile, const struct ht_time *time,
				     const char *where)
{
	struct ht_messages names = { 0 };
	ht_for_each (mark, &profile->timeline.marks)
		if (names.count < MARKS_TO_LIST)
			ht_messages_add(&names, "%s", ht_profile_string(profile, mark->name));
	uint32_t scans = 0;
	ht_for_each (attempt, &profile->scans.attempts)
		scans += attempt->number != 0;
	if (scans)
		ht_messages_add(&names, scans == 1 ? "%s" : "%s#1 to #%" PRIu32, HT_SCAN_MARK,
				scans);
	struct ht_text list = { 0 };
	ht_for_each (name, &names)
		ht_text_printf(&list, "%s%s", list.length ? ", " : "its marks are ", *name);
	struct ht_error *error = ht_error_create(
		"`%s` is neither a time, such as 1.5s or 200ms, nor a mark%s; %s", time->text,
		where, list.length ? ht_text_string(&list) : "the recording has no marks");
	ht_text_deinit(&list);
	ht_messages_deinit(&names);
	return error;
}

/* Seconds that can be given to --at, unless there would be too many to make sense of. */
static struct ht_figure format_moment(const struct ht_profile *profile, int64_t ms)
{
	const struct ht_figure date = ht_format_date(profile->wall_ms + ms);
	struct ht_figure seconds;
	snprintf(seconds.text, sizeof(seconds.text), "%.3f s", (double)ms / 1000);
	return ms < LONG_RUN_MS ? seconds : profile->wall_ms ? date : ht_format_time(ms);
}

struct ht_error *ht_check_window(const struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	const struct ht_time *from = &replay->query->from;
	const struct ht_time *to = &replay->query->to;
	struct ht_figure end = format_moment(profile, profile->totals.runtime_ms);
	if (replay->query->with_children)
		return NULL;
	if (replay->clock.window == HT_WINDOW_BEFORE && from->mark.length)
		return missing_mark(profile, from, "");
	if (replay->clock.window == HT_WINDOW_BEFORE)
		return ht_error_create("--from %s is after its end, at %s", from->text, end.text);
	if (replay->clock.window == HT_WINDOW_OPEN && to->mark.length)
		return missing_mark(profile, to, from->text ? " after --from" : "");
	if (replay->clock.window == HT_WINDOW_OPEN && to->text &&
	    to->ms > profile->totals.runtime_ms)
		ht_messages_add(&profile->warnings,
				"%s is after the end of the recording, so this is its end, at %s",
				to->text, end.text);
	if (replay->ledger.guessed_releases)
		ht_messages_add(
			&profile->warnings,
			"these figures are not exact: heaptrack does not record which block is "
			"released, so %" PRIu64 " releases were taken to be of blocks from inside "
			"the window, and more may be live; record with heaptrace to be sure",
			replay->ledger.guessed_releases);
	else if (from->text && !profile->has_threads)
		ht_messages_add(&profile->notes,
				"heaptrack does not record which block is released, so a window is "
				"not always exact; no release in this one was in doubt");
	return NULL;
}

static void describe_flaws(const struct ht_replay *replay)
{
	const struct ht_read_summary *summary = &replay->summary;
	struct ht_profile *profile = replay->profile;
	struct ht_messages *warnings = &profile->warnings;
	if (profile->lost_events)
		ht_messages_add(warnings,
				"%" PRId64
				" events could not be recorded, so the figures are not exact",
				profile->lost_events);
	if (summary->unknown_lines)
		ht_messages_add(
			warnings,
			"%" PRIu64
			" lines of an unknown kind were skipped, the first at line %" PRIu64,
			summary->unknown_lines, summary->first_unknown_line);
	if (summary->backward_ticks)
		ht_messages_add(warnings,
				"time runs backwards at %" PRIu64 " records, which were ignored",
				summary->backward_ticks);
	if (replay->ledger.unmatched_releases && !profile->is_attached)
		ht_messages_add(warnings,
				"%" PRIu64 " releases match no allocation, and were ignored",
				replay->ledger.unmatched_releases);
	if (replay->query->temporary_per_thread && !profile->has_threads)
		ht_messages_add(warnings, "heaptrack does not record threads, so temporary "
					  "allocations are judged across the whole process");
}

static void describe_run(struct ht_profile *profile, bool with_children)
{
	struct ht_messages *notes = &profile->notes;
	if (profile->sample_bytes)
		ht_messages_add(&profile->scope,
				"estimates, scaled from one sample per %" PRId64 " bytes allocated",
				profile->sample_bytes);
	if (profile->is_attached)
		ht_messages_add(&profile->scope, "an attached period only: older blocks are left "
						 "out, and `live` is what is left at its end");
	const char *ending = ht_profile_string(profile, profile->ending);
	if (!strcmp(ending, HT_END_KILLED))
		ht_messages_add(
			notes,
			"the program was killed or crashed, or left by a bare system call as Go "
			"does, so `live` is what it held at that moment, and need not be a leak");
	if (!strcmp(ending, HT_END_EXEC) && !with_children)
		ht_messages_add(notes,
				"the program replaced itself by exec, so `live` is what it "
				"held at that moment; the new program has a recording of its own, "
				"unless it is static, setuid or 32-bit, or lost LD_PRELOAD");
	if (profile->children && !(with_children && profile->children_followed))
		ht_messages_add(notes, "the program started %" PRId64 " child process%s, %s",
				profile->children, profile->children == 1 ? "" : "es",
				profile->children_followed
					? "recorded separately; --with-children adds them"
				: profile->is_attached
					? "not traced; attach to each, or start the program with "
					  "`heaptrace --follow-children`"
					: "not traced; use `heaptrace --follow-children` or "
					  "HEAPTRACE_FOLLOW=1 to trace children");
}

static void describe_query(struct ht_profile *profile, const struct ht_query *query)
{
	const char *to = query->to.text ? query->to.text : "the end";
	if (profile->counts_pages)
		ht_messages_add(&profile->scope,
				"mapped bytes in place of heap blocks, whether resident or not; "
				"`leaked` is what is still mapped");
	if (profile->memory.misses_libc && (profile->counts_pages || query->explains_memory))
		ht_messages_add(&profile->warnings,
				"glibc's own calls could not be intercepted, so malloc's arenas, "
				"large blocks and program break were found late and have no "
				"stacks, and short-lived ones are missing");
	if (profile->memory.is_overwritten && (profile->counts_pages || query->explains_memory))
		ht_messages_add(&profile->warnings,
				"another library patched glibc's mmap or its relatives, so later "
				"mappings may be missing, lack stacks or seem to last too long; "
				"turn its memory hooks off for exact figures (for UCX, set "
				"UCX_MEM_EVENTS=no)");
	if (query->from.text)
		ht_messages_add(
			&profile->scope,
			"blocks allocated from %s to %s; `live` is what is left of them then",
			query->from.text, to);
	else if (query->to.text && !query->is_net)
		ht_messages_add(&profile->scope, "the run up to %s; `live` is what was live then",
				to);
	if (query->thread)
		ht_messages_add(&profile->scope, "only blocks allocated by thread %s",
				query->thread);
	if (query->explains_memory && (query->from.text || profile->counts_pages))
		ht_messages_add(&profile->scope,
				"in the memory table, the whole process with all of its blocks");
	bool has_rules = query->suppressions.count || query->stack_rules.rules.count;
	if (profile->is_windowed && has_rules && ht_has_scan(&profile->scans))
		ht_messages_add(&profile->notes, "in a time window, --suppressions applies only to "
						 "the unreachable blocks");
	else if (profile->is_windowed && has_rules)
		ht_messages_add(&profile->warnings,
				"--suppressions does not apply in a time window, "
				"since what is live then is not yet leaked");
	if (query->temporary_per_thread && profile->has_threads)
		ht_messages_add(&profile->scope, "temporary allocations judged per thread");
}

void ht_add_caveats(const struct ht_replay *replay)
{
	describe_flaws(replay);
	describe_run(replay->profile, replay->query->with_children);
	describe_query(replay->profile, replay->query);
}
