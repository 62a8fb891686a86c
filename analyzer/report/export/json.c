/* The JSON report. Scripts rely on its keys, which docs/analyzing.md lists. */
#include "analyzer/report/export/json.h"

#include "analyzer/report/findings.h"
#include "analyzer/report/format.h"
#include "analyzer/report/scan_notes.h"
#include "analyzer/report/views/table.h"

enum {
	SCHEMA_VERSION = 1,
	SITES_SHOWN = 10
};

static void write_totals(struct ht_json *json, const char *key, const struct ht_totals *totals,
			 const struct ht_profile *profile)
{
	static const char *const scan_keys[] = { "unreachable_bytes", "unreachable_blocks",
						 "indirect_bytes", "indirect_blocks" };
	bool is_scanned = ht_is_fully_scanned(&profile->scans);
	ht_json_open(json, key, '{');
	ht_json_costs(json, &totals->costs, is_scanned);
	ht_json_blocks(json, totals->blocks, is_scanned);
	for (size_t i = 0; !is_scanned && i < HT_COUNT(scan_keys); i++)
		ht_json_string(json, scan_keys[i], NULL);
	ht_json_integer_or_null(json, "suppressed_unreachable_bytes",
				totals->suppressed_unreachable_bytes, is_scanned);
	ht_json_integer_or_null(json, "concurrent_peak_bytes", totals->concurrent_peak_bytes,
				profile->has_one_clock);
	ht_json_integer(json, "suppressed_bytes", totals->suppressed_bytes);
	ht_json_integer(json, "temporary_per_thread", totals->temporary_per_thread);
	ht_json_integer(json, "peak_rss_bytes", totals->peak_rss_bytes);
	ht_json_integer(json, "runtime_ms", totals->runtime_ms);
	ht_json_close(json, '}');
}

static void write_parts(struct ht_json *json, const struct ht_profile *profile)
{
	ht_json_open(json, "parts", '[');
	ht_for_each (span, &profile->parts) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "first", (int64_t)span->first);
		ht_json_integer(json, "last", (int64_t)span->last);
		ht_json_integer(json, "from_ms", span->from_ms);
		ht_json_integer(json, "to_ms", span->to_ms);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_facts(struct ht_json *json, const struct ht_profile *profile)
{
	ht_json_integer(json, "version", SCHEMA_VERSION);
	ht_json_string_or_null(json, "command", ht_profile_string(profile, profile->command));
	ht_json_bool(json, "complete", profile->is_complete);
	ht_json_bool(json, "running", profile->is_running);
	ht_json_string_or_null(json, "ending", ht_profile_string(profile, profile->ending));
	ht_json_bool(json, "pages_as_heap", profile->counts_pages);
	ht_json_bool(json, "attached", profile->is_attached);
	ht_json_bool(json, "estimated", profile->sample_bytes != 0);
	ht_json_integer(json, "sample_bytes", profile->sample_bytes);
	ht_json_integer(json, "lost_events", profile->lost_events);
	ht_json_integer(json, "children", profile->children);
	ht_json_integer(json, "peak_ms", profile->peak_ms);
	ht_json_string_or_null(json, "host", ht_profile_string(profile, profile->host));
	ht_json_integer_or_null(json, "date_ms", profile->wall_ms, profile->wall_ms != 0);
	ht_json_integer(json, "start_ms", profile->start_ms);
	write_parts(json, profile);
	ht_json_messages(json, "allocators", &profile->allocators);
	ht_json_messages(json, "scope", &profile->scope);
	ht_json_messages(json, "warnings", &profile->warnings);
	write_totals(json, "totals", &profile->totals, profile);
	if (profile->is_diff)
		write_totals(json, "base_totals", &profile->base, profile);
}

static void write_sites(struct ht_json *json, struct ht_report *report)
{
	const struct ht_sites *sites = ht_report_sites(report);
	bool has_scan = ht_has_scan(&report->profile->scans);
	size_t count = has_scan ? HT_COST_COUNT : HT_EVENT_COST_COUNT;
	struct ht_ranking rankings[HT_COST_COUNT];
	for (enum ht_cost cost = 0; cost < count; cost++)
		rankings[cost] = ht_sites_rank(
			sites, cost, report->options->top ? report->options->top : SITES_SHOWN, 0);
	ht_rankings_add_contexts(sites, rankings, count);
	ht_json_open(json, "sites", '{');
	for (enum ht_cost cost = 0; cost < count; cost++) {
		ht_json_open(json, ht_cost_infos[cost].key, '[');
		ht_for_each (ranked, &rankings[cost]) {
			ht_json_open(json, NULL, '{');
			ht_json_span(json, report, ranked->site->span);
			ht_json_costs(json, &ranked->site->costs, has_scan);
			ht_json_blocks(json, ranked->site->blocks, has_scan);
			ht_report_check_name(report, ranked->site->span, &ranked->site->costs);
			ht_json_context(json, report, &ranked->context, ht_cost_infos[cost].key);
			ht_json_close(json, '}');
		}
		ht_json_close(json, ']');
		free(rankings[cost].items);
	}
	ht_json_close(json, '}');
}

static void write_marks(struct ht_json *json, const struct ht_profile *profile)
{
	ht_json_open(json, "marks", '[');
	ht_for_each (mark, &profile->timeline.marks) {
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "name", ht_profile_string(profile, mark->name));
		ht_json_integer(json, "ms", mark->ms);
		ht_json_integer(json, "live_bytes", mark->heap_bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

/* Writes the view if it is due and not yet written. */
static void write_view(struct ht_json *json, struct ht_report *report, enum ht_view_id id,
		       bool *is_written)
{
	if (!is_written[id] &&
	    (ht_views[id]->is_always_in_json || ht_view_is_chosen(id, report->options)))
		ht_views[id]->write_json(json, report);
	is_written[id] = true;
}

void ht_json_report(struct ht_json *json, const char *key, struct ht_report *report)
{
	ht_json_open(json, key, '{');
	write_facts(json, report->profile);
	write_sites(json, report);

	/* These members have a fixed order. The other views follow in the table's. */
	bool is_written[HT_VIEW_COUNT] = { 0 };
	write_view(json, report, HT_VIEW_tree, is_written);
	write_view(json, report, HT_VIEW_threads, is_written);
	write_view(json, report, HT_VIEW_memory, is_written);
	write_marks(json, report->profile);
	write_view(json, report, HT_VIEW_histogram, is_written);
	write_view(json, report, HT_VIEW_suppressions, is_written);
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++)
		write_view(json, report, id, is_written);
	ht_write_scans(json, report->profile);
	ht_write_findings(json, report);
	ht_json_messages(json, "notes", &report->notes);
	ht_json_close(json, '}');
}

static struct ht_error *write_json(struct ht_report *report)
{
	ht_json_report(&(struct ht_json){ .out = report->out }, NULL, report);
	return NULL;
}

const struct ht_format ht_json_format = {
	.name = "json",
	.file_names = "*.json",
	.write = write_json,
	.moments = HT_GROWTH_MOMENTS,
	.shows_notes = true,
};
