/*
 * The browser report: the page that embed.sh built, with the data in place of a marker. The data is
 * compressed and in base64, so nothing from a recording can be taken for markup.
 */
#include "analyzer/report/html/page.h"

#include <libdeflate.h>
#include <sys/param.h>
#include <time.h>

#include "analyzer/report/format.h"
#include "analyzer/report/views/table.h"
#include "analyzer/views/selection.h"

#define DATA_MARKER "@DATA@"
/* A library whose sites have more than this is likely to be the user's own code. */
#define LIBRARY_SITE_SHARE 0.05

enum {
	FIRST_BUDGET = 30000,
	LEAST_BUDGET = 200,
	/* The first keeps the page quick to open, and the second keeps it under 5 MB. */
	MAX_DATA_BYTES = 40000000,
	MAX_PACKED_BYTES = 3500000,
	COMPRESSION_LEVEL = 6,
	BUDGET_PER_MARK = 60,
	BUDGET_PER_MEMORY_PART = 150,
	MEMORY_PARTS_SHOWN = 20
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
	struct ht_report_options brief = {
		.bottom_up = true,
		.depth = 1,
		.threshold = 100,
		.top = MIN(options->top ? options->top : MEMORY_PARTS_SHOWN,
			   page->budget / BUDGET_PER_MEMORY_PART),
		.view_flags = { [HT_VIEW_memory] = whole->memory.has_reading },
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
	if (options->view_flags[HT_VIEW_growth])
		return "growth";
	if (options->view_flags[HT_VIEW_holders])
		return "holders";
	if (options->by == HT_BY_PROCESS)
		return "processes";
	if (options->site)
		return "site";
	if (options->tree)
		return "tree";
	return options->by == HT_BY_FUNCTION ? "calls" : "flame";
}

static void write_clock(struct ht_json *json, const struct ht_profile *profile)
{
	struct tm local = { 0 };
	localtime_r(&(time_t){ profile->wall_ms / 1000 + profile->start_ms / 1000 }, &local);
	ht_json_bool(json, "hasOneClock", profile->has_one_clock);
	ht_json_integer(json, "startMs", profile->start_ms);
	ht_json_integer(json, "wallMs", profile->is_rotated ? profile->wall_ms : 0);
	ht_json_integer(json, "zoneMs", profile->is_rotated ? local.tm_gmtoff * 1000 : 0);
}

static void write_settings(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	const struct ht_report_options *options = page->report->options;
	const struct ht_profile *profile = page->report->profile;
	ht_json_string(json, "version", PACKAGE_VERSION);
	ht_json_integer(json, "recordings", profile->file_count);
	ht_json_integer(json, "markCount", (int64_t)profile->timeline.marks.count);
	ht_json_bool(json, "endsEarly", profile->ends_early);
	ht_json_bool(json, "isMemoryAtPeak", !profile->memory.is_at_time);
	write_clock(json, profile);
	ht_page_write_costs(page, "totals", &profile->totals.costs);
	ht_json_open(json, "options", '{');
	ht_json_string(json, "cost", ht_cost_infos[options->cost].key);
	ht_json_integer(json, "thresholdPpm", (int64_t)(MAX(options->threshold, 0) * 1e4 + 0.5));
	ht_json_integer(json, "depth", options->depth);
	ht_json_integer(json, "top", options->top);
	ht_json_string(json, "tab", first_tab(options));
	ht_json_bool(json, "bottomUp", options->bottom_up);
	ht_json_bool(json, "lines", options->with_lines);
	ht_json_close(json, '}');
}

/* The page opens on the largest site that --site matches. */
static void write_chosen_site(struct ht_page *page, bool *is_listed)
{
	const struct ht_report_options *options = page->report->options;
	const struct ht_sites *sites = ht_report_sites(page->report);
	struct ht_selection selection;
	ht_select_sites(&selection, sites, options->site);
	const struct ht_site *largest = selection.matches.items;
	ht_for_each (match, &selection.matches)
		if (ht_costs_order(&match->costs, &largest->costs, options->cost) < 0)
			largest = match;
	if (largest)
		ht_json_integer(&page->json,
				selection.is_of_functions ? "chosenFunction" : "chosenSite",
				ht_page_frame(page, sites->folding, largest->span));
	for (size_t i = 0; largest && i < sites->all.count; i++)
		is_listed[i] |= sites->all.items[i].span == largest->span;
	ht_selection_deinit(&selection);
}

static void write_sites(struct ht_page *page)
{
	HT_AUTO_FREE bool *is_listed = ht_new(bool, ht_report_sites(page->report)->all.count);
	ht_page_write_rankings(page, is_listed);
	ht_page_write_timeline(page, is_listed);
	if (!page->report->profile->is_diff)
		ht_page_write_growth(page, is_listed);
	if (page->report->options->site)
		write_chosen_site(page, is_listed);
	ht_page_write_site_details(page, is_listed);
}

static void write_collapsed(struct ht_page *page, bool collapses)
{
	ht_json_open(&page->json, "collapsed", '[');
	ht_for_each (swatch, &page->palette.swatches)
		if (collapses && swatch->starts_collapsed)
			ht_json_integer(&page->json, NULL, swatch - page->palette.swatches.items);
	ht_json_close(&page->json, ']');
}

static void write_prepared(struct ht_page *page, struct ht_folding *folding)
{
	const struct ht_crate_rules *crates = &folding->rules->crates;
	ht_json_open(&page->json, NULL, '{');
	write_collapsed(page, crates->collapsed.count || crates->expanded.count);
	ht_page_write_tree(page, "topDown", folding, false);
	ht_page_write_tree(page, "bottomUp", folding, true);
	ht_page_write_calls(page, folding);
	ht_json_close(&page->json, '}');
}

/* Without options that say otherwise, the page opens with the user's own code in view. */
static struct ht_patterns collapse_libraries(struct ht_page *page)
{
	const struct ht_crate_rules *asked = &page->report->folding->rules->crates;
	struct ht_patterns names = { 0 };
	if (asked->collapsed.count || asked->expanded.count)
		return names;
	ht_for_each (swatch, &page->palette.swatches) {
		swatch->starts_collapsed = swatch->is_library &&
					   swatch->site_share < LIBRARY_SITE_SHARE &&
					   !strpbrk(swatch->name, "*?[\\");
		if (swatch->starts_collapsed)
			ht_push(&names, ht_copy_string(swatch->name));
	}
	return names;
}

/*
 * The script folds the stacks by whatever crates the reader collapses. If some stacks are pooled,
 * that gives only lower bounds, so the page then also gets exact views, prepared for the crates of
 * the options and for those that it opens with.
 */
static void write_stacks(struct ht_page *page)
{
	struct ht_folding *asked = page->report->folding;
	struct ht_folding_rules opening = *asked->rules;
	opening.crates = (struct ht_crate_rules){ .collapsed = collapse_libraries(page) };
	write_collapsed(page, true);
	bool is_whole = ht_page_write_stacks(page);
	ht_json_open(&page->json, "prepared", '[');
	if (!is_whole)
		write_prepared(page, asked);
	if (!is_whole && opening.crates.collapsed.count) {
		struct ht_folding folding;
		ht_folding_init(&folding, asked->profile, asked->strings, &opening);
		write_prepared(page, &folding);
		ht_folding_deinit(&folding);
	}
	ht_json_close(&page->json, ']');
	ht_patterns_deinit(&opening.crates.collapsed);
}

/* libdeflate makes zlib's format in a third of its time. */
static struct ht_text deflate_text(const char *bytes, size_t length)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	struct ht_text packed = { 0 };
	ht_must(compressor &&
		ht_text_reserve(&packed, libdeflate_zlib_compress_bound(compressor, length)));
	packed.length =
		libdeflate_zlib_compress(compressor, bytes, length, packed.bytes, packed.capacity);
	libdeflate_free_compressor(compressor);
	return packed;
}

/* Returns the compressed document. */
static struct ht_text pack_data(struct ht_page *page, size_t *data_bytes)
{
	HT_AUTO_FREE char *data = NULL;
	page->json = (struct ht_json){ .out = open_memstream(&data, data_bytes) };
	ht_must(page->json.out);
	ht_json_open(&page->json, NULL, '{');
	write_settings(page);
	write_sites(page);
	write_summary(page);
	if (!page->report->profile->memory.has_reading)
		explain_missing_memory(page);
	ht_page_write_processes(page);
	if (ht_page_has_scan(page))
		ht_page_write_holders(page);
	write_stacks(page);
	ht_page_write_frames(page);
	ht_json_close(&page->json, '}');
	ht_must(!ferror(page->json.out) && !fclose(page->json.out));
	return deflate_text(data, *data_bytes);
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
			putc_unlocked('\n', out);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

static struct ht_error *write_html(struct ht_report *report)
{
	struct ht_page page = { .report = report, .budget = FIRST_BUDGET };
	page.scale = ht_pruning_by_share(&report->profile->stacks, ~0u, 100, HT_COST_PEAK).least;
	ht_palette_init(&page.palette, report);
	size_t data_bytes;
	struct ht_text packed = pack_data(&page, &data_bytes);
	while ((data_bytes > MAX_DATA_BYTES || packed.length > MAX_PACKED_BYTES) &&
	       page.budget > LEAST_BUDGET) {
		double fit = MIN((double)MAX_DATA_BYTES / (double)data_bytes,
				 (double)MAX_PACKED_BYTES / (double)packed.length);
		page.budget =
			MAX((size_t)((double)page.budget * MAX(fit * 0.8, 0.25)), LEAST_BUDGET);
		ht_text_deinit(&packed);
		packed = pack_data(&page, &data_bytes);
	}
	ht_palette_deinit(&page.palette);
	free(page.stack_weights);

	const char *template = (const char *)ht_page_template;
	const char *marker = strstr(template, DATA_MARKER);
	fwrite(template, 1, (size_t)(marker - template), report->out);
	write_base64(report->out, (const unsigned char *)packed.bytes, packed.length);
	ht_text_deinit(&packed);
	fputs(marker + strlen(DATA_MARKER), report->out);
	return NULL;
}

const struct ht_format ht_html_format = {
	.name = "html",
	.file_names = "*.html *.htm",
	.write = write_html,
	.moments = HT_GROWTH_MOMENTS /* With others, growth would differ from the text's. */,
	.needs_all_habits = true,
	.shows_notes = true,
};
