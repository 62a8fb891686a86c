#include "analyzer/report/scan_notes.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/report/terminal.h"

enum {
	SCANS_IN_JSON = 10000
};

/* The scans that one side of a report uses. */
struct used_scans {
	struct ht_scan_attempt last;
	uint32_t count;
	uint32_t on_request;
	uint32_t completed; /* With those that are not used. */
	int64_t longest_pause_us;
};

static struct used_scans find_used(const struct ht_scans *scans, bool is_of_base)
{
	struct used_scans used = { 0 };
	ht_for_each (attempt, &scans->attempts) {
		if (attempt->is_of_base != is_of_base)
			continue;
		used.completed += attempt->number != 0;
		if (!attempt->is_used)
			continue;
		used.last = *attempt;
		used.count++;
		used.on_request += attempt->cause == HT_SCAN_ON_REQUEST;
		used.longest_pause_us = MAX(used.longest_pause_us, attempt->pause_us);
	}
	return used;
}

static void append_used(const struct used_scans *used, struct ht_text *out)
{
	struct ht_figure pause = used->longest_pause_us < 1000
					 ? (struct ht_figure){ "less than 1 ms" }
					 : ht_format_time((used->longest_pause_us + 500) / 1000);
	if (used->count > 1) {
		ht_text_printf(out, "%" PRIu32 " at exit", used->count - used->on_request);
		if (used->on_request)
			ht_text_printf(out, " and %" PRIu32 " on request", used->on_request);
		ht_text_printf(out, ", with a longest pause of %s", pause.text);
		return;
	}
	/* The time is exact, so that --at finds this scan by it. */
	ht_text_printf(out, "%s (%.3f s), with a pause of %s",
		       used->on_request ? "on request" : "at exit", (double)used->last.ms / 1000,
		       pause.text);
}

static void describe_used(const struct ht_profile *profile, struct ht_messages *lines)
{
	struct used_scans used = find_used(&profile->scans, false);
	struct used_scans base = find_used(&profile->scans, true);
	struct ht_text text = { 0 };
	if (base.count) {
		ht_text_printf(&text, "before: ");
		append_used(&base, &text);
		ht_text_printf(&text, "; after: ");
	}
	append_used(&used, &text);
	if (used.on_request && !base.count)
		ht_text_printf(&text, "; %s that moment, not the program's end",
			       used.count > 1 ? "one on request describes" : "it describes");
	ht_messages_add(lines, "%s", ht_text_string(&text));
	ht_text_deinit(&text);
	if (used.completed > 1 && profile->file_count == 1 && !profile->is_diff)
		ht_messages_add(
			lines,
			"this is %s#%" PRIu32 " of %" PRIu32 "; --at %s#N shows another, and "
			"--holders --from %s#1 what has changed since",
			HT_SCAN_MARK, used.last.number, used.completed, HT_SCAN_MARK, HT_SCAN_MARK);
}

void ht_describe_scans(const struct ht_profile *profile, struct ht_messages *lines)
{
	const struct ht_scans *scans = &profile->scans;
	const char *reason = ht_profile_string(profile, scans->why_unscanned);
	if (!ht_has_scan(scans)) {
		if (*reason)
			ht_messages_add(lines, "%s", reason);
		return;
	}
	describe_used(profile, lines);
	if (scans->why_stale)
		ht_messages_add(lines, "this is an earlier scan, since %s",
				ht_profile_string(profile, scans->why_stale));
	if (scans->scanned < profile->file_count)
		ht_messages_add(lines, "this covers %" PRIu32 " of %" PRIu32 " recordings; %s",
				scans->scanned, profile->file_count,
				scans->unscanned       ? reason
				: profile->is_windowed ? "the others had ended by then"
						       : "the others end in exec, which leaves no "
							 "heap to scan");
}

void ht_print_scans(struct ht_report *report)
{
	struct ht_messages lines = { 0 };
	if (!report->has_told_of_scans)
		ht_describe_scans(report->profile, &lines);
	report->has_told_of_scans = true;
	ht_for_each (line, &lines)
		ht_print_message(report, HT_INK_FAINT, "scan", *line);
	ht_messages_deinit(&lines);
}

static void write_attempt(struct ht_json *json, const struct ht_profile *profile,
			  const struct ht_scan_attempt *attempt)
{
	bool is_made = attempt->number != 0;
	ht_json_open(json, NULL, '{');
	ht_json_integer_or_null(json, "number", attempt->number, is_made);
	ht_json_integer(json, "ms", attempt->ms);
	ht_json_string(json, "cause", attempt->cause == HT_SCAN_AT_EXIT ? "exit" : "request");
	ht_json_bool(json, "used", attempt->is_used);
	ht_json_string_or_null(json, "refusal", ht_profile_string(profile, attempt->refusal));
	ht_json_integer_or_null(json, "pause_us", attempt->pause_us, is_made);
	ht_json_integer_or_null(json, "live_bytes", attempt->live.bytes, is_made);
	ht_json_integer_or_null(json, "live_blocks", attempt->live.blocks, is_made);
	ht_json_integer_or_null(json, "unreachable_bytes", attempt->unreachable.bytes, is_made);
	ht_json_integer_or_null(json, "unreachable_blocks", attempt->unreachable.blocks, is_made);
	ht_json_integer(json, "recording", attempt->file);
	ht_json_close(json, '}');
}

static void write_attempts(struct ht_json *json, const char *key, const struct ht_profile *profile,
			   bool is_of_base)
{
	size_t written = 0;
	ht_json_open(json, key, '[');
	ht_for_each (attempt, &profile->scans.attempts)
		if (attempt->is_of_base == is_of_base &&
		    (written++ < SCANS_IN_JSON || attempt->is_used))
			write_attempt(json, profile, attempt);
	ht_json_close(json, ']');
}

void ht_write_scans(struct ht_json *json, const struct ht_profile *profile)
{
	write_attempts(json, "scans", profile, false);
	if (profile->is_diff)
		write_attempts(json, "base_scans", profile, true);
	struct ht_messages lines = { 0 };
	ht_describe_scans(profile, &lines);
	ht_json_messages(json, "scan_notes", &lines);
	ht_messages_deinit(&lines);
}
