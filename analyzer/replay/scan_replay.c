#include "analyzer/replay/scan_replay.h"

#include "common/format/records.h"

static void clear_contents(struct ht_scan_contents *contents)
{
	free(contents->unreachable.items);
	ht_holdings_deinit(&contents->holdings);
	*contents = (struct ht_scan_contents){ 0 };
}

static struct ht_amount amount_of(struct ht_block_sum sum)
{
	return (struct ht_amount){ (int64_t)sum.bytes, (int64_t)sum.blocks };
}

/* No part may exceed its whole, which also keeps every sum from overflowing. */
static struct ht_error *take_from(struct ht_amount *room, struct ht_block_sum part)
{
	ht_amount_add(room, amount_of(part), -1);
	return room->bytes < 0 || room->blocks < 0
		       ? ht_error_create("a part of a scan exceeds its whole; the file is damaged")
		       : NULL;
}

static void begin(struct ht_scan_replay *scans, const struct ht_scan_record *record)
{
	clear_contents(&scans->coming);
	scans->is_open = true;
	scans->path.count = 0;
	scans->unexplained = amount_of(record->live);
	scans->attempt = (struct ht_scan_attempt){ .ms = scans->clock->last_tick_ms,
						   .pause_us = (int64_t)record->pause_us,
						   .live = amount_of(record->live),
						   .cause = record->cause };
}

static struct ht_error *add_unreachable(struct ht_scan_replay *scans,
					const struct ht_unreachable_record *record)
{
	ht_push(&scans->coming.unreachable, *record);
	ht_amount_add(&scans->attempt.unreachable, amount_of(record->direct), 1);
	ht_amount_add(&scans->attempt.unreachable, amount_of(record->indirect), 1);
	struct ht_error *error = take_from(&scans->unexplained, record->direct);
	return error ? error : take_from(&scans->unexplained, record->indirect);
}

static struct ht_error *add_holder(struct ht_scan_replay *scans,
				   const struct ht_holder_record *record)
{
	struct ht_interner *strings = &scans->ledger->profile->table.strings;
	ht_push(&scans->coming.holdings.holders,
		(struct ht_holder){ .held = amount_of(record->held),
				    .kind = record->kind,
				    .is_shared = record->is_shared,
				    .name = ht_intern_printable(strings, record->name),
				    .thread = (uint32_t)record->thread,
				    .trace = (uint32_t)record->trace });
	scans->path.count = 0;
	ht_push(&scans->path, (struct ht_open_holding){ amount_of(record->held), HT_NO_PARENT });
	return take_from(&scans->unexplained, record->held);
}

static struct ht_error *add_held(struct ht_scan_replay *scans, const struct ht_held_record *record)
{
	struct ht_holdings *holdings = &scans->coming.holdings;
	if (!record->depth || record->depth > scans->path.count)
		return ht_error_create("this #held has no parent; the file is damaged");
	scans->path.count = (size_t)record->depth;
	struct ht_error *error = take_from(&ht_last(&scans->path)->room, record->held);
	if (error)
		return error;
	ht_push(&holdings->held, (struct ht_held){ .held = amount_of(record->held),
						   .own = amount_of(record->own),
						   .holder = (uint32_t)holdings->holders.count - 1,
						   .parent = ht_last(&scans->path)->node,
						   .trace = (uint32_t)record->trace });
	ht_push(&scans->path, (struct ht_open_holding){ amount_of(record->held),
							(uint32_t)holdings->held.count - 1 });
	return take_from(&ht_last(&scans->path)->room, record->own);
}

static bool is_in_time(const struct ht_scan_replay *scans, const struct ht_scan_attempt *attempt)
{
	const struct ht_time *to = &scans->clock->query->to;
	if (scans->clock->window != HT_WINDOW_CLOSED)
		return true;
	if (!to->mark.length)
		return attempt->ms <= to->ms;
	/* A program may set a mark and then ask for a scan. The ledger stops counting at the mark.
	 */
	uint64_t events = scans->ledger->summary->events;
	return attempt->cause == HT_SCAN_ON_REQUEST && events == scans->ledger->events &&
	       !(scans->chosen_attempt && scans->events_at_chosen == events);
}

static void complete(struct ht_scan_replay *scans)
{
	struct ht_scans *all = &scans->ledger->profile->scans;
	scans->is_open = false;
	scans->attempt.number = ++scans->completed;
	ht_push(&all->attempts, scans->attempt);
	if (is_in_time(scans, &scans->attempt)) {
		clear_contents(&scans->chosen);
		scans->chosen = scans->coming;
		scans->coming = (struct ht_scan_contents){ 0 };
		scans->chosen_attempt = all->attempts.count;
		scans->later_refusal = 0;
		scans->events_at_chosen = scans->ledger->summary->events;
	}
	if (scans->clock->window != HT_WINDOW_CLOSED)
		ht_clock_pass_mark(scans->clock, ht_slice_of(HT_SCAN_MARK));
}

static void add_refusal(struct ht_scan_replay *scans, enum ht_scan_cause cause,
			struct ht_slice reason)
{
	struct ht_profile *profile = scans->ledger->profile;
	ht_push(&profile->scans.attempts,
		(struct ht_scan_attempt){
			.ms = scans->clock->last_tick_ms,
			.cause = cause,
			.refusal = ht_intern_printable(
				&profile->table.strings,
				reason.length ? reason : ht_slice_of("no reason was recorded")) });
	if (is_in_time(scans, ht_last(&profile->scans.attempts)))
		scans->later_refusal = profile->scans.attempts.count;
}

static void drop_unfinished(struct ht_scan_replay *scans)
{
	if (scans->is_open)
		add_refusal(scans, scans->attempt.cause, ht_slice_of("its records are cut short"));
	scans->is_open = false;
}

struct ht_error *ht_scan_replay_add(struct ht_scan_replay *scans, const struct ht_record *record)
{
	if (record->type == HT_RECORD_SCAN) {
		drop_unfinished(scans);
		begin(scans, &record->scan);
		return NULL;
	}
	if (record->type == HT_RECORD_UNSCANNED) {
		scans->is_open = false;
		add_refusal(scans, record->unscanned.cause, record->unscanned.reason);
		return NULL;
	}
	if (!scans->is_open)
		return ht_error_create("this record belongs after a #scan; the file is damaged");
	switch (record->type) {
	case HT_RECORD_UNREACHABLE:
		return add_unreachable(scans, &record->unreachable);
	case HT_RECORD_HOLDER:
		return add_holder(scans, &record->holder);
	case HT_RECORD_HELD:
		return add_held(scans, &record->held);
	default:
		complete(scans);
		return NULL;
	}
}

/* Takes over the text. */
static uint32_t string_of(struct ht_profile *profile, struct ht_text *text)
{
	uint32_t string =
		ht_intern_printable(&profile->table.strings, ht_slice_of(ht_text_string(text)));
	ht_text_deinit(text);
	return string;
}

static uint32_t describe_refusal(struct ht_profile *profile, const struct ht_scan_attempt *attempt)
{
	struct ht_text text = { 0 };
	if (attempt->cause == HT_SCAN_AT_EXIT)
		ht_text_printf(&text, "there was no scan at exit");
	else
		ht_text_printf(&text, "the scan requested at %.3f s was not made",
			       (double)attempt->ms / 1000);
	ht_text_printf(&text, ": %s", ht_profile_string(profile, attempt->refusal));
	return string_of(profile, &text);
}

static const struct ht_scan_attempt *first_completed(const struct ht_scans *all)
{
	ht_for_each (attempt, &all->attempts)
		if (attempt->number)
			return attempt;
	return NULL;
}

static uint32_t explain_absence(const struct ht_scan_replay *scans)
{
	struct ht_profile *profile = scans->ledger->profile;
	const struct ht_query *query = scans->clock->query;
	const struct ht_scan_attempt *first = first_completed(&profile->scans);
	struct ht_text text = { 0 };
	if (scans->later_refusal)
		return describe_refusal(profile,
					&profile->scans.attempts.items[scans->later_refusal - 1]);
	if (first)
		ht_text_printf(&text, "no scan was made by %s; the first, `%s#1`, is at %.3f s",
			       query->to.text, HT_SCAN_MARK, (double)first->ms / 1000);
	else if (profile->scans.attempts.count)
		return describe_refusal(profile, ht_last(&profile->scans.attempts));
	else if (profile->is_rotated && profile->parts.items->first > 1 && !query->with_all_parts)
		ht_text_printf(&text, "this part has no scan for leaks; add --all-parts, or run "
				      "`heaptrace --scan PID` while the program is traced");
	else if (!profile->has_threads)
		ht_text_printf(&text, "heaptrack does not scan for leaks; record with heaptrace");
	else if (!strcmp(ht_profile_string(profile, profile->ending), HT_END_EXIT))
		ht_text_printf(&text, "the recording has no scan for leaks; record again with "
				      "`heaptrace --leaks`");
	else
		ht_text_printf(&text,
			       "the recording has no scan for leaks, and does not end at the "
			       "program's exit; run `heaptrace --scan PID` while it is traced");
	return string_of(profile, &text);
}

/* Threads may be named after the scan. */
static void name_threads(struct ht_profile *profile)
{
	struct ht_index_map names = { 0 };
	ht_for_each (thread, &profile->threads)
		if (thread->name)
			ht_map_put(&names, thread->number, thread->name);
	ht_for_each (holder, &profile->scans.holdings.holders)
		if (!holder->name && holder->thread)
			holder->name = ht_index_map_get(&names, holder->thread);
	ht_index_map_deinit(&names);
}

static void use_chosen(struct ht_scan_replay *scans)
{
	struct ht_profile *profile = scans->ledger->profile;
	struct ht_scans *all = &profile->scans;
	all->scanned = 1;
	all->attempts.items[scans->chosen_attempt - 1].is_used = true;
	if (scans->later_refusal)
		all->why_stale =
			describe_refusal(profile, &all->attempts.items[scans->later_refusal - 1]);
	all->holdings = scans->chosen.holdings;
	scans->chosen.holdings = (struct ht_holdings){ 0 };
	name_threads(profile);
	ht_for_each (record, &scans->chosen.unreachable)
		ht_stacks_add_loss(
			&profile->stacks,
			(struct ht_loss){ amount_of(record->direct), amount_of(record->indirect),
					  ht_ledger_stack(scans->ledger, (uint32_t)record->trace) },
			1);
}

void ht_scan_replay_finish(struct ht_scan_replay *scans)
{
	struct ht_profile *profile = scans->ledger->profile;
	const char *obstacle = ht_query_scan_obstacle(scans->clock->query);
	drop_unfinished(scans);
	if (scans->chosen_attempt && !obstacle) {
		use_chosen(scans);
		return;
	}
	profile->scans.unscanned = 1;
	profile->scans.is_worth_telling = !obstacle && scans->later_refusal;
	profile->scans.why_unscanned = obstacle
					       ? ht_intern_string(&profile->table.strings, obstacle)
					       : explain_absence(scans);
}

void ht_scan_replay_deinit(struct ht_scan_replay *scans)
{
	clear_contents(&scans->coming);
	clear_contents(&scans->chosen);
	free(scans->path.items);
}
