/* The JSON report. Its keys are a promise: docs/analyzing.md lists them. */
#include "analyzer/report/export/json.h"

#include "analyzer/views/growth.h"
#include "analyzer/views/memory_table.h"

enum {
	SCHEMA_VERSION = 1,
	CREATION_FRAMES = 32,
	SITES_SHOWN = 10
};

const char *const ht_span_kind_names[] = {
	[HT_SPAN_ROOT] = "root",	   [HT_SPAN_RECURSION] = "recursion",
	[HT_SPAN_REMAINDER] = "remainder", [HT_SPAN_NO_STACK] = "no-stack",
	[HT_SPAN_FRAME] = "frame",	   [HT_SPAN_COLLAPSED] = "collapsed",
};

struct writer {
	struct ht_json json;
	struct ht_report *report;
	HT_ARRAY(int64_t) ancestors; /* The position in the list of the last row of each depth. */
	int64_t rows;
};

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
}

void ht_json_costs(struct ht_json *json, const struct ht_costs *costs)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		ht_json_integer(json, ht_cost_infos[cost].key, costs->of[cost]);
}

static void write_span(struct writer *writer, uint32_t index)
{
	const struct ht_span *span = ht_span_at(writer->report->folding, index);
	struct ht_json *json = &writer->json;
	ht_json_string(json, "name", span->name);
	ht_json_string(json, "file", or_null(span->file));
	ht_json_integer(json, "line", span->line);
	ht_json_string(json, "module", or_null(span->module));
	ht_json_string(json, "crate", or_null(span->crate));
}

static void write_messages(struct ht_json *json, const char *key,
			   const struct ht_messages *messages)
{
	ht_json_open(json, key, '[');
	ht_for_each (message, messages)
		ht_json_string(json, NULL, *message);
	ht_json_close(json, ']');
}

static void write_totals(struct ht_json *json, const char *key, const struct ht_totals *totals)
{
	ht_json_open(json, key, '{');
	ht_json_costs(json, &totals->costs);
	ht_json_integer(json, "suppressed_bytes", totals->suppressed_bytes);
	ht_json_integer(json, "temporary_per_thread", totals->temporary_per_thread);
	ht_json_integer(json, "peak_rss_bytes", totals->peak_rss_bytes);
	ht_json_integer(json, "runtime_ms", totals->runtime_ms);
	ht_json_close(json, '}');
}

static void write_facts(struct ht_json *json, const struct ht_profile *profile)
{
	ht_json_integer(json, "version", SCHEMA_VERSION);
	ht_json_string(json, "command", or_null(ht_profile_string(profile, profile->command)));
	ht_json_bool(json, "complete", profile->is_complete);
	ht_json_bool(json, "running", profile->is_running);
	ht_json_string(json, "ending", or_null(ht_profile_string(profile, profile->ending)));
	ht_json_bool(json, "pages_as_heap", profile->counts_pages);
	ht_json_bool(json, "attached", profile->is_attached);
	ht_json_bool(json, "estimated", profile->sample_bytes != 0);
	ht_json_integer(json, "sample_bytes", profile->sample_bytes);
	ht_json_integer(json, "lost_events", profile->lost_events);
	ht_json_integer(json, "children", profile->children);
	ht_json_integer(json, "peak_ms", profile->peak_ms);
	write_messages(json, "allocators", &profile->allocators);
	write_messages(json, "scope", &profile->scope);
	write_messages(json, "warnings", &profile->warnings);
	write_totals(json, "totals", &profile->totals);
	if (profile->is_diff)
		write_totals(json, "base_totals", &profile->base);
}

static void write_sites(struct writer *writer, enum ht_cost cost)
{
	struct ht_report *report = writer->report;
	struct ht_json *json = &writer->json;
	struct ht_ranking ranking =
		ht_sites_rank(ht_report_sites(report), cost,
			      report->options->top ? report->options->top : SITES_SHOWN, 0);
	ht_json_open(json, ht_cost_infos[cost].key, '[');
	ht_for_each (ranked, &ranking) {
		ht_json_open(json, NULL, '{');
		write_span(writer, ranked->site->span);
		ht_json_costs(json, &ranked->site->costs);
		ht_report_check_name(report, ranked->site->span, &ranked->site->costs);
		ht_json_open(json, "callers", '[');
		for (int i = 0; i < HT_SITE_CALLERS && ranked->callers[i]; i++) {
			ht_json_open(json, NULL, '{');
			write_span(writer, ranked->callers[i]);
			ht_json_close(json, '}');
		}
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(ranking.items);
}

static void write_row(void *context, const struct ht_row *row)
{
	struct writer *writer = context;
	struct ht_json *json = &writer->json;
	writer->ancestors.count = row->depth;
	ht_json_open(json, NULL, '{');
	if (row->depth)
		ht_json_integer(json, "parent", *ht_last(&writer->ancestors));
	else
		ht_json_string(json, "parent", NULL);
	ht_push(&writer->ancestors, writer->rows++);
	ht_json_integer(json, "depth", row->depth);
	ht_json_string(json, "kind",
		       ht_span_kind_names[ht_span_at(writer->report->folding, row->span)->kind]);
	write_span(writer, row->span);
	ht_json_costs(json, &row->costs);
	ht_json_open(json, "self", '{');
	ht_json_costs(json, &row->self);
	ht_json_close(json, '}');
	ht_json_close(json, '}');
}

/* A flat list, because parsers refuse to nest as deeply as stacks do. */
static void write_tree(struct writer *writer)
{
	struct ht_pruning pruning = ht_report_pruning(writer->report, 1);
	struct ht_tree tree;
	ht_report_tree(writer->report, &pruning, &tree);
	ht_json_open(&writer->json, "tree", '[');
	ht_tree_walk(&tree, &pruning, write_row, writer);
	ht_json_close(&writer->json, ']');
	ht_tree_deinit(&tree);
	free(writer->ancestors.items);
}

static void write_if_known(struct ht_json *json, const char *key, int64_t value, bool is_known)
{
	if (is_known)
		ht_json_integer(json, key, value);
	else
		ht_json_string(json, key, NULL);
}

static void write_thread_life(struct writer *writer, const struct ht_thread *thread)
{
	struct ht_json *json = &writer->json;
	write_if_known(json, "stack_size_bytes", thread->stack_size, thread->stack_size);
	write_if_known(json, "stack_used_bytes", thread->stack_used, thread->stack_used);
	ht_json_string(json, "stack_used_bound",
		       thread->stack_used ? ht_bound_word(thread->stack_bound) : NULL);
	ht_json_integer(json, "start_ms", thread->start_ms);
	write_if_known(json, "end_ms", thread->end_ms, thread->end_ms >= 0);
	write_if_known(json, "creator", thread->creator, thread->creator);
	ht_json_open(json, "created_in", '[');
	struct ht_ascent ascent = { thread->creation_trace, 0 };
	for (uint32_t count = 0, span;
	     count < CREATION_FRAMES && (span = ht_ascend(writer->report->folding, &ascent));
	     count++) {
		ht_json_open(json, NULL, '{');
		write_span(writer, span);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_footprint(struct ht_json *json, struct ht_footprint footprint)
{
	ht_json_integer(json, "reserved_bytes", footprint.reserved);
	ht_json_integer(json, "accessible_bytes", footprint.accessible);
	ht_json_integer(json, "resident_bytes", footprint.resident);
}

static void write_memory_row(struct writer *writer, const struct ht_memory_row *row)
{
	ht_json_string(&writer->json, "kind", row->key);
	if (row->span)
		write_span(writer, row->span);
	else
		ht_json_string(&writer->json, "name", row->label);
	write_footprint(&writer->json, row->footprint);
}

static void write_memory(struct writer *writer)
{
	struct ht_json *json = &writer->json;
	struct ht_report *report = writer->report;
	struct ht_memory_table table;
	ht_memory_table_init(&table, report->folding,
			     report->options->top ? report->options->top : SITES_SHOWN);
	ht_json_open(json, "memory", '{');
	ht_json_integer(json, "ms", report->profile->memory.sample.ms);
	write_footprint(json, table.total);
	ht_json_open(json, "rows", '[');
	for (size_t i = 0; i < table.rows.count;) {
		ht_json_open(json, NULL, '{');
		write_memory_row(writer, &table.rows.items[i++]);
		ht_json_open(json, "parts", '[');
		for (; i < table.rows.count && table.rows.items[i].is_part; i++) {
			ht_json_open(json, NULL, '{');
			write_memory_row(writer, &table.rows.items[i]);
			ht_json_close(json, '}');
		}
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	write_messages(json, "findings", &table.findings);
	ht_json_close(json, '}');
	ht_memory_table_deinit(&table);
}

static void write_threads(struct writer *writer, const struct ht_profile *profile)
{
	struct ht_json *json = &writer->json;
	ht_json_open(json, "threads", '[');
	for (size_t i = 0; profile->has_threads && i < profile->threads.count; i++) {
		const struct ht_thread *thread = &profile->threads.items[i];
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "number", thread->number);
		ht_json_integer(json, "tid", thread->tid);
		ht_json_string(json, "name", ht_profile_string(profile, thread->name));
		ht_json_integer(json, "recording", thread->file);
		ht_json_costs(json, &thread->costs);
		write_thread_life(writer, thread);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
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

static void write_histogram(struct ht_json *json, const struct ht_profile *profile)
{
	struct ht_histogram histogram = ht_histogram_of(profile);
	ht_json_open(json, "histogram", '[');
	for (struct ht_bucket *bucket = histogram.buckets;
	     bucket < histogram.buckets + histogram.count; bucket++) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "max_size", bucket->max_size);
		ht_json_integer(json, "allocations", bucket->calls);
		ht_json_integer(json, "allocated_bytes", bucket->bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_suppressions(struct ht_json *json, const struct ht_profile *profile)
{
	ht_json_open(json, "suppressions", '[');
	ht_for_each (use, &profile->suppressions) {
		if (!use->stacks && !use->bytes)
			continue;
		ht_json_open(json, NULL, '{');
		ht_json_string(json, "pattern", ht_profile_string(profile, use->pattern));
		ht_json_integer(json, "stacks", use->stacks);
		ht_json_integer(json, "suppressed_bytes", use->bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_groups(struct writer *writer)
{
	const struct ht_report_options *options = writer->report->options;
	struct ht_groups groups =
		ht_sites_group(ht_report_sites(writer->report), options->by, options->cost);
	ht_json_open(&writer->json, "groups", '[');
	ht_for_each (group, &groups) {
		ht_json_open(&writer->json, NULL, '{');
		if (group->span)
			write_span(writer, group->span);
		else
			ht_json_string(&writer->json, "name", group->name);
		ht_json_costs(&writer->json, &group->costs);
		ht_json_close(&writer->json, '}');
	}
	ht_json_close(&writer->json, ']');
	free(groups.items);
}

static void write_growth(struct writer *writer)
{
	struct ht_json *json = &writer->json;
	struct ht_growth growth = ht_growth_find(ht_report_sites(writer->report));
	if (growth.is_too_short) {
		ht_json_string(json, "growth", NULL);
		return;
	}
	ht_json_open(json, "growth", '[');
	ht_for_each (site, &growth) {
		ht_json_open(json, NULL, '{');
		write_span(writer, site->span);
		ht_json_integer(json, "bytes_per_second", site->bytes_per_second);
		ht_json_open(json, "live_bytes", '[');
		for (size_t part = 0; part < HT_GROWTH_PARTS; part++)
			ht_json_integer(json, NULL, site->live_bytes[part]);
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(growth.items);
}

void ht_json_report(struct ht_json *document, const char *key, struct ht_report *report)
{
	struct writer writer = { .json = *document, .report = report };
	struct ht_json *json = &writer.json;
	const struct ht_profile *profile = report->profile;
	ht_json_open(json, key, '{');
	write_facts(json, profile);
	ht_json_open(json, "sites", '{');
	for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++)
		write_sites(&writer, cost);
	ht_json_close(json, '}');
	write_tree(&writer);
	write_threads(&writer, profile);
	if (report->options->memory)
		write_memory(&writer);
	write_marks(json, profile);
	write_histogram(json, profile);
	write_suppressions(json, profile);
	if (report->options->by != HT_BY_NOTHING)
		write_groups(&writer);
	if (report->options->growth)
		write_growth(&writer);
	write_messages(json, "notes", &profile->notes);
	ht_json_close(json, '}');
	*document = *json;
}

struct ht_error *ht_write_json(struct ht_report *report)
{
	ht_json_report(&(struct ht_json){ .out = report->out }, NULL, report);
	return NULL;
}
