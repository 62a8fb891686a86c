/*
 * The browser report: the page that embed.sh built, with the data in place of a marker. The data is
 * compressed and in base64, so nothing from a recording can be taken for markup.
 */
#include "analyzer/report/html/page.h"

#include <sys/param.h>
#include <zlib.h>

#include "analyzer/report/format.h"
#include "analyzer/report/views/table.h"

#define DATA_MARKER "@DATA@"
/* A library whose sites have more than this is likely to be the user's own code. */
#define LIBRARY_SITE_SHARE 0.05

enum {
	FIRST_BUDGET = 30000,
	LEAST_BUDGET = 200,
	/* The first keeps the page quick to open, and the second keeps it under 5 MB. */
	MAX_DATA_BYTES = 24000000,
	MAX_PACKED_BYTES = 3500000,
	BUDGET_PER_MARK = 60,
	BUDGET_PER_SITE = 150,
	SITES_SHOWN = 20
};

extern const unsigned char ht_page_template[];

/*
 * The summary is the JSON report. To bound its lists, it is written from a shallow copy of the
 * profile that has fewer threads and marks.
 */
static void write_summary(struct ht_page *page)
{
	struct ht_report *report = page->report;
	const struct ht_profile *whole = report->profile;
	const struct ht_report_options *options = report->options;
	struct ht_profile profile = *whole;
	HT_AUTO_FREE struct ht_thread *threads = ht_page_pool_threads(page, &profile.threads.count);
	profile.threads.items = threads;
	profile.timeline.marks.count =
		MIN(profile.timeline.marks.count, page->budget / BUDGET_PER_MARK);
	profile.scans.attempts.count = 0;
	profile.scans.scanned = 0; /* The page shows no figure of a scan. */
	struct ht_report_options brief = {
		.bottom_up = true,
		.depth = 1,
		.threshold = 100,
		.top = MIN(options->top ? options->top : SITES_SHOWN,
			   page->budget / BUDGET_PER_SITE),
		.view_flags = { [HT_VIEW_growth] = true,
				[HT_VIEW_memory] = whole->memory.has_reading },
	};
	report->profile = &profile;
	report->options = &brief;
	ht_json_report(&page->json, "summary", report);
	report->profile = whole;
	report->options = options;
}

static void explain_missing_memory(struct ht_page *page)
{
	const struct ht_profile *profile = page->report->profile;
	bool is_one = profile->file_count == 1 && !profile->is_diff;
	struct ht_error *error = ht_explain_missing_memory(profile);
	ht_json_string(
		&page->json, "whyNoMemory",
		is_one ? error->message
		       : "the memory table explains one process; open one recording to see it");
	ht_error_destroy(error);
}

static const char *first_tab(const struct ht_report_options *options)
{
	if (options->view_flags[HT_VIEW_memory])
		return "memory";
	if (options->view_flags[HT_VIEW_threads] || options->by == HT_BY_THREAD)
		return "threads";
	if (options->view_flags[HT_VIEW_histogram])
		return "sizes";
	return options->by == HT_BY_FUNCTION ? "calls" : "flame";
}

static void write_settings(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	const struct ht_report_options *options = page->report->options;
	const struct ht_profile *profile = page->report->profile;
	ht_json_string(json, "version", PACKAGE_VERSION);
	ht_json_integer(json, "recordings", profile->file_count);
	ht_json_integer(json, "markCount", (int64_t)profile->timeline.marks.count);
	ht_json_bool(json, "isWindowed", profile->is_windowed);
	ht_json_bool(json, "endsEarly", profile->ends_early);
	ht_json_bool(json, "isMemoryAtPeak", !profile->memory.is_at_time);
	ht_json_open(json, "options", '{');
	enum ht_cost cost = options->cost == HT_COST_UNREACHABLE ? HT_COST_LEAKED : options->cost;
	ht_json_string(json, "cost", ht_cost_infos[cost].key);
	ht_json_integer(json, "thresholdPpm", (int64_t)(MAX(options->threshold, 0) * 1e4 + 0.5));
	ht_json_integer(json, "depth", options->depth);
	ht_json_integer(json, "top", options->top);
	ht_json_string(json, "tab", first_tab(options));
	ht_json_bool(json, "bottomUp", options->bottom_up);
	ht_json_bool(json, "lines", options->with_lines);
	ht_json_close(json, '}');
}

static void write_folding(struct ht_page *page, struct ht_folding *folding, bool collapses)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, NULL, '{');
	ht_json_open(json, "collapsed", '[');
	ht_for_each (swatch, &page->palette.swatches)
		if (collapses && swatch->is_collapsed)
			ht_json_integer(json, NULL, swatch - page->palette.swatches.items);
	ht_json_close(json, ']');
	ht_page_write_tree(page, "topDown", folding, false);
	ht_page_write_tree(page, "bottomUp", folding, true);
	ht_page_write_calls(page, folding);
	ht_json_close(json, '}');
}

static void write_folding_by(struct ht_page *page, struct ht_crate_rules crates)
{
	struct ht_folding_rules rules = *page->report->folding->rules;
	struct ht_folding folding;
	rules.crates = crates;
	ht_folding_init(&folding, page->report->profile, page->report->folding->strings, &rules);
	write_folding(page, &folding, crates.collapsed.count != 0);
	ht_folding_deinit(&folding);
}

/* Without options that say otherwise, the page opens with the user's own code in view. */
static struct ht_patterns collapse_libraries(struct ht_palette *palette)
{
	struct ht_patterns names = { 0 };
	ht_for_each (swatch, &palette->swatches) {
		swatch->is_collapsed = swatch->is_library &&
				       swatch->site_share < LIBRARY_SITE_SHARE &&
				       !strpbrk(swatch->name, "*?[\\");
		if (swatch->is_collapsed)
			ht_push(&names, ht_copy_string(swatch->name));
	}
	return names;
}

/*
 * The script can collapse further crates, but cannot take apart what is collapsed or pooled
 * already. So it gets the trees with every crate expanded, and then those that it opens with, if
 * they differ.
 */
static void write_foldings(struct ht_page *page)
{
	struct ht_folding *asked = page->report->folding;
	ht_json_open(&page->json, "foldings", '[');
	if (asked->rules->crates.collapsed.count || asked->rules->crates.expanded.count) {
		write_folding_by(page, (struct ht_crate_rules){ 0 });
		write_folding(page, asked, true);
	} else {
		struct ht_patterns libraries = collapse_libraries(&page->palette);
		write_folding(page, asked, false);
		if (libraries.count)
			write_folding_by(page, (struct ht_crate_rules){ .collapsed = libraries });
		ht_patterns_deinit(&libraries);
	}
	ht_json_close(&page->json, ']');
}

/* Returns the compressed document, to free. */
static unsigned char *pack_data(struct ht_page *page, size_t *data_bytes, uLongf *packed_bytes)
{
	HT_AUTO_FREE char *data = NULL;
	page->json = (struct ht_json){ .out = open_memstream(&data, data_bytes) };
	ht_must(page->json.out);
	ht_json_open(&page->json, NULL, '{');
	write_settings(page);
	write_summary(page);
	if (!page->report->profile->memory.has_reading)
		explain_missing_memory(page);
	ht_page_write_timeline(page);
	write_foldings(page);
	ht_page_write_frames(page);
	ht_json_close(&page->json, '}');
	ht_must(!ferror(page->json.out) && !fclose(page->json.out));

	*packed_bytes = compressBound(*data_bytes);
	unsigned char *packed = ht_new(unsigned char, *packed_bytes);
	ht_must(compress(packed, packed_bytes, (const Bytef *)data, *data_bytes) == Z_OK);
	return packed;
}

/* In lines, since mail programs break long ones. */
static void write_base64(FILE *out, const unsigned char *bytes, size_t length)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const size_t bytes_per_line = 720;
	for (size_t at = 0; at < length; at += 3) {
		size_t count = MIN(length - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		if (at % bytes_per_line == 0)
			fputc('\n', out);
		for (size_t i = 0; i < 4; i++)
			fputc(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

static struct ht_error *write_html(struct ht_report *report)
{
	struct ht_page page = { .report = report, .budget = FIRST_BUDGET };
	page.scale = ht_pruning_by_share(&report->profile->stacks, ~0u, 100, HT_COST_PEAK).least;
	if (report->options->cost == HT_COST_UNREACHABLE)
		ht_messages_add(&report->notes,
				"the browser report has no view of unreachable blocks, so it opens "
				"with all that are %s; -o FILE.svg draws the unreachable ones",
				ht_cost_label(report->profile, HT_COST_LEAKED));
	ht_palette_init(&page.palette, report);
	size_t data_bytes;
	uLongf packed_bytes;
	HT_AUTO_FREE unsigned char *packed = pack_data(&page, &data_bytes, &packed_bytes);
	while ((data_bytes > MAX_DATA_BYTES || packed_bytes > MAX_PACKED_BYTES) &&
	       page.budget > LEAST_BUDGET) {
		double fit = MIN((double)MAX_DATA_BYTES / (double)data_bytes,
				 (double)MAX_PACKED_BYTES / (double)packed_bytes);
		page.budget =
			MAX((size_t)((double)page.budget * MAX(fit * 0.8, 0.25)), LEAST_BUDGET);
		free(packed);
		packed = pack_data(&page, &data_bytes, &packed_bytes);
	}
	ht_palette_deinit(&page.palette);

	const char *template = (const char *)ht_page_template;
	const char *marker = strstr(template, DATA_MARKER);
	fwrite(template, 1, (size_t)(marker - template), report->out);
	write_base64(report->out, packed, packed_bytes);
	fputs(marker + strlen(DATA_MARKER), report->out);
	return NULL;
}

const struct ht_format ht_html_format = {
	.name = "html",
	.file_names = "*.html *.htm",
	.write = write_html,
	.moments = 128,
	.shows_notes = true,
};
