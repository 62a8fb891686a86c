#include "analyzer/report/text/summary.h"

#include <sys/param.h>

#include "analyzer/report/scan_notes.h"

enum {
	LABEL_WIDTH = 12,
	FIGURE_WIDTH = 11,
	SITES_SHOWN = 5,
	SHARE_WIDTH = 4,
	LEAST_WIDTH_FOR_BLOCKS = 72,
	MARKS_SHOWN = 8
};

/* Takes over the remark. */
static void print_line(struct ht_report *report, const char *label, const char *figure,
		       struct ht_text *remark)
{
	ht_print(report, HT_INK_PLAIN, "  %-*s", LABEL_WIDTH, label);
	ht_print(report, HT_INK_HEADING, "%*s", FIGURE_WIDTH, figure);
	fputs(remark->length ? "  " : "", report->out);
	ht_print_fitted(report, HT_INK_PLAIN, 4 + LABEL_WIDTH + MAX(FIGURE_WIDTH, strlen(figure)),
			ht_text_string(remark));
	ht_text_deinit(remark);
}

static void print_total(struct ht_report *report, const char *label, enum ht_cost cost,
			struct ht_text *remark)
{
	const struct ht_profile *profile = report->profile;
	int64_t amount = profile->totals.costs.of[cost];
	if (profile->is_diff) {
		struct ht_figure (*format)(int64_t) =
			ht_cost_infos[cost].is_bytes ? ht_format_bytes : ht_format_count;
		int64_t base = profile->base.costs.of[cost];
		remark->length = 0;
		ht_text_printf(remark, "from %s to %s", format(base).text,
			       format(base + amount).text);
	}
	print_line(report, label, ht_format_cost(profile, cost, amount).text, remark);
}

static void print_list(struct ht_report *report, const char *label, struct ht_text *list)
{
	if (list->length) {
		ht_print(report, HT_INK_PLAIN, "  %-*s", LABEL_WIDTH, label);
		ht_print_fitted(report, HT_INK_PLAIN, 2 + LABEL_WIDTH, ht_text_string(list));
	}
	ht_text_deinit(list);
}

/* For what is measured even in a sampled recording. */
static void print_measured(struct ht_report *report, const char *label, int64_t amount,
			   struct ht_figure (*format)(int64_t), struct ht_text *remark)
{
	char figure[sizeof(struct ht_figure) + 1];
	snprintf(figure, sizeof(figure), "%s%s", report->profile->is_diff && amount > 0 ? "+" : "",
		 format(amount).text);
	print_line(report, label, figure, remark);
}

static void print_circumstances(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct ht_text text = { 0 };
	if (profile->totals.peak_rss_bytes && profile->file_count > 1)
		ht_text_printf(&text, "summed too; --by=process shows each");
	if (profile->totals.peak_rss_bytes)
		print_measured(report, "peak RSS", profile->totals.peak_rss_bytes, ht_format_bytes,
			       &text);
	if (profile->threads.count > 1 && profile->file_count == 1 && !profile->is_diff)
		ht_text_printf(&text, "%s threads",
			       ht_format_count((int64_t)profile->threads.count).text);
	print_measured(report, "run time", profile->totals.runtime_ms, ht_format_time, &text);
	ht_for_each (allocator, &profile->allocators)
		ht_text_printf(&text, "%s%s", text.length ? ", " : "", *allocator);
	print_list(report, "allocator", &text);
	for (size_t i = 0; i < MIN(profile->timeline.marks.count, MARKS_SHOWN); i++) {
		const struct ht_mark *mark = &profile->timeline.marks.items[i];
		ht_text_printf(&text, "%s%s (%s)", i ? ", " : "",
			       ht_profile_string(profile, mark->name),
			       ht_format_time(mark->ms).text);
	}
	if (profile->timeline.marks.count > MARKS_SHOWN)
		ht_text_printf(&text, ", and more");
	print_list(report, "marks", &text);
}

static void remark_on_blocks(const struct ht_profile *profile, int64_t blocks,
			     struct ht_text *remark)
{
	if (blocks && !profile->counts_pages)
		ht_text_printf(remark, "%sin %s", remark->length ? ", " : "",
			       ht_format_blocks(profile, blocks).text);
}

static void print_peak(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_totals *totals = &profile->totals;
	struct ht_text remark = { 0 };
	if (profile->file_count > 1)
		ht_text_printf(&remark, "summed over %u processes", profile->file_count);
	else if (totals->costs.of[HT_COST_PEAK])
		ht_text_printf(&remark, "at %s", ht_format_time(profile->peak_ms).text);
	remark_on_blocks(profile, totals->blocks.at_peak, &remark);
	print_total(report, profile->counts_pages ? "peak mapped" : "peak heap", HT_COST_PEAK,
		    &remark);
	if (profile->file_count == 1 || !profile->has_one_clock)
		return;
	ht_text_printf(&remark, "the most that they had at one time");
	if (!profile->is_diff)
		ht_text_printf(&remark, ", at %s", ht_format_time(profile->peak_ms).text);
	print_line(report, "simultaneous",
		   ht_format_amount(profile, totals->concurrent_peak_bytes, true).text, &remark);
}

static void print_unreachable(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_totals *totals = &profile->totals;
	struct ht_text remark = { 0 };
	remark_on_blocks(profile, totals->blocks.unreachable, &remark);
	if (totals->suppressed_unreachable_bytes)
		ht_text_printf(
			&remark, "%sand %s suppressed", remark.length ? ", " : "",
			ht_format_amount(profile, totals->suppressed_unreachable_bytes, true).text);
	if (profile->scans.unscanned)
		ht_text_printf(&remark, "%sin only %u of %u processes", remark.length ? ", " : "",
			       profile->scans.scanned, profile->file_count);
	else if (profile->scans.why_stale)
		ht_text_printf(&remark, "%sat an earlier scan", remark.length ? ", " : "");
	print_total(report, "unreachable", HT_COST_UNREACHABLE, &remark);
}

void ht_print_totals(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_totals *totals = &profile->totals;
	const int64_t *of = totals->costs.of;
	struct ht_text remark = { 0 };
	print_peak(report);
	print_total(report, "calls", HT_COST_ALLOCATIONS, &remark);
	print_total(report, "allocated", HT_COST_ALLOCATED, &remark);
	if (of[HT_COST_TEMPORARY])
		ht_text_printf(
			&remark, "%s of calls",
			ht_format_share(of[HT_COST_TEMPORARY], of[HT_COST_ALLOCATIONS]).text);
	if (totals->temporary_per_thread - of[HT_COST_TEMPORARY] > of[HT_COST_ALLOCATIONS] / 100)
		ht_text_printf(
			&remark, "%s%s with --temporary=thread", remark.length ? "; " : "",
			ht_format_share(totals->temporary_per_thread, of[HT_COST_ALLOCATIONS])
				.text);
	print_total(report, "temporary", HT_COST_TEMPORARY, &remark);
	remark_on_blocks(profile, totals->blocks.live, &remark);
	if (totals->suppressed_bytes)
		ht_text_printf(&remark, "%sand %s suppressed", remark.length ? ", " : "",
			       ht_format_amount(profile, totals->suppressed_bytes, true).text);
	print_total(report, ht_cost_label(profile, HT_COST_LEAKED), HT_COST_LEAKED, &remark);
	if (ht_has_scan(&profile->scans))
		print_unreachable(report);
	print_circumstances(report);
}

/* Empty unless the cost is of live blocks. */
static struct ht_figure format_blocks(const struct ht_profile *profile, enum ht_cost cost,
				      struct ht_block_counts blocks)
{
	if (cost == HT_COST_UNREACHABLE)
		return ht_format_blocks(profile, blocks.unreachable);
	if (profile->counts_pages || (cost != HT_COST_PEAK && cost != HT_COST_LEAKED))
		return (struct ht_figure){ "" };
	return ht_format_blocks(profile, cost == HT_COST_PEAK ? blocks.at_peak : blocks.live);
}

/* Prints what comes before a row's name, and returns the column reached. */
static size_t print_figures(struct ht_report *report, enum ht_ink ink, enum ht_cost cost,
			    int64_t amount, const char *blocks, int blocks_width)
{
	const struct ht_profile *profile = report->profile;
	struct ht_figure figure = ht_format_cost(profile, cost, amount);
	ht_print(report, ink, "%*s", FIGURE_WIDTH, figure.text);
	ht_print(report, ink == HT_INK_FAINT ? ink : HT_INK_PLAIN, " %*s  ", SHARE_WIDTH,
		 ht_format_share(amount, profile->is_diff ? 0 : profile->totals.costs.of[cost])
			 .text);
	if (blocks_width)
		ht_print(report, HT_INK_FAINT, "%*s  ", blocks_width - 2, blocks);
	return MAX(FIGURE_WIDTH, strlen(figure.text)) + 1 + SHARE_WIDTH + 2 + (size_t)blocks_width;
}

/* Indirect blocks go when the direct ones that point to them are released. */
static void print_indirect_part(struct ht_report *report, const struct ht_site *site, size_t column)
{
	const struct ht_profile *profile = report->profile;
	struct ht_amount indirect = site->blocks.indirect;
	if (!indirect.blocks && !indirect.bytes)
		return;
	struct ht_text text = { 0 };
	if (indirect.blocks == site->blocks.unreachable)
		ht_text_printf(&text, "all indirect");
	else
		ht_text_printf(
			&text, "%s direct, in %s; the rest indirect",
			ht_format_amount(profile,
					 site->costs.of[HT_COST_UNREACHABLE] - indirect.bytes, true)
				.text,
			ht_format_blocks(profile, site->blocks.unreachable - indirect.blocks).text);
	fprintf(report->out, "%*s", (int)column, "");
	ht_print_fitted(report, HT_INK_FAINT, column, ht_text_string(&text));
	ht_text_deinit(&text);
}

static void print_ranking(struct ht_report *report, enum ht_cost cost,
			  const struct ht_ranking *ranking)
{
	const struct ht_profile *profile = report->profile;
	/* A narrow terminal needs its room for the names. */
	bool has_room = !report->style.width || report->style.width >= LEAST_WIDTH_FOR_BLOCKS;
	int blocks_width = 0;
	ht_for_each (ranked, ranking) {
		int length = (int)strlen(format_blocks(profile, cost, ranked->site->blocks).text);
		blocks_width = length && has_room ? MAX(blocks_width, length + 2) : blocks_width;
	}
	ht_for_each (ranked, ranking) {
		const struct ht_site *site = ranked->site;
		size_t column = print_figures(report, HT_INK_HEADING, cost, site->costs.of[cost],
					      format_blocks(profile, cost, site->blocks).text,
					      blocks_width);
		ht_print_span(report, HT_INK_HEADING, column, site->span);
		ht_report_check_name(report, site->span, &site->costs);
		if (cost == HT_COST_UNREACHABLE)
			print_indirect_part(report, site, column);
		/* The shares hang below the blocks, which leaves the callers more room. */
		ht_print_context(report, &ranked->context, site->costs.of[cost],
				 ht_cost_infos[cost].is_bytes,
				 column - (blocks_width ? strlen("99% ") : 0));
	}
	if (!ranking->left_out)
		return;
	print_figures(report, HT_INK_FAINT, cost, ranking->left_out_cost, "", blocks_width);
	ht_print(report, HT_INK_FAINT, "%s other site%s\n",
		 ht_format_count((int64_t)ranking->left_out).text,
		 ranking->left_out == 1 ? "" : "s");
}

static const char *section_title(const struct ht_profile *profile, enum ht_cost cost)
{
	switch (cost) {
	case HT_COST_PEAK:
		return profile->counts_pages ? "Peak: bytes mapped when most was mapped"
					     : "Peak: bytes live when the heap was largest";
	case HT_COST_ALLOCATIONS:
		return profile->counts_pages ? "Calls: mappings made" : "Calls: allocations made";
	case HT_COST_ALLOCATED:
		return "Allocated: bytes asked for in all";
	case HT_COST_TEMPORARY:
		return "Temporary: allocations released at once";
	case HT_COST_TEMPORARY_BYTES:
		return "Temporary bytes: bytes released at once";
	case HT_COST_UNREACHABLE:
		return "Unreachable: bytes that the program has lost every pointer to";
	default:
		return profile->is_windowed  ? "Live: bytes not released by then"
		       : profile->ends_early ? "Live: bytes not released when the recording ends"
					     : "Leaked: bytes never released";
	}
}

static struct ht_ranking rank_sites(struct ht_report *report, enum ht_cost cost)
{
	const struct ht_report_options *options = report->options;
	/* Even a small leak is a fault. */
	bool shows_small = options->top || cost == HT_COST_UNREACHABLE;
	double percent = options->threshold >= 0 ? options->threshold : shows_small ? 0 : 1;
	int64_t least =
		(int64_t)((double)llabs(report->profile->totals.costs.of[cost]) * percent / 100);
	const struct ht_sites *sites = ht_report_sites(report);
	size_t most = options->top ? options->top : SITES_SHOWN;
	struct ht_ranking ranking = ht_sites_rank(sites, cost, most, least);
	if (!ranking.count) {
		free(ranking.items);
		ranking = ht_sites_rank(sites, cost, most, 0);
	}
	if (cost == HT_COST_UNREACHABLE && !options->top)
		ht_ranking_include_direct(&ranking);
	return ranking;
}

static bool has_changed_site(struct ht_report *report)
{
	ht_for_each (site, &ht_report_sites(report)->all)
		if (!ht_costs_are_zero(&site->costs))
			return true;
	return false;
}

/* Unlike the other sections, it is also there to say that it is empty. */
static void print_unreachable_section(struct ht_report *report, const struct ht_ranking *ranking)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_totals *totals = &profile->totals;
	const char *title = section_title(profile, HT_COST_UNREACHABLE);
	if (!ht_has_scan(&profile->scans))
		title = "Unreachable: not known";
	else if (!ranking->count && profile->is_diff)
		title = "Unreachable: no site has changed";
	else if (!ranking->count && totals->blocks.unreachable)
		title = "Unreachable: no bytes to show";
	else if (!ranking->count && totals->suppressed_unreachable_bytes)
		title = "Unreachable: nothing, apart from what is suppressed";
	else if (!ranking->count && profile->scans.unscanned)
		title = "Unreachable: nothing in the processes that were scanned";
	else if (!ranking->count)
		title = "Unreachable: nothing; the program has a pointer to every live block";
	fputc('\n', report->out);
	ht_print_fitted(report, HT_INK_HEADING, 0, title);
	print_ranking(report, HT_COST_UNREACHABLE, ranking);
	ht_print_scans(report);
	if (totals->blocks.indirect.blocks && !profile->is_diff)
		ht_print_message(
			report, HT_INK_FAINT, "scan",
			"only other unreachable blocks point to an indirect one, so fix the "
			"direct ones first");
	if (profile->scans.holdings.holders.count)
		ht_print_message(report, HT_INK_FAINT, "scan",
				 "--holders shows what keeps the other live blocks reachable");
}

/* The chosen cost comes first, and what is unreachable comes just before all that is leaked. */
static size_t choose_sections(const struct ht_report *report, enum ht_cost *costs)
{
	const struct ht_report_options *options = report->options;
	const struct ht_scans *scans = &report->profile->scans;
	const enum ht_cost order[] = {
		options->cost == HT_COST_LEAKED ? HT_COST_UNREACHABLE : options->cost,
		options->cost == HT_COST_UNREACHABLE ? HT_COST_LEAKED : options->cost,
		HT_COST_PEAK,
		HT_COST_ALLOCATIONS,
		HT_COST_TEMPORARY,
		HT_COST_UNREACHABLE,
		HT_COST_LEAKED
	};
	bool is_done[HT_COST_COUNT] = { 0 };
	is_done[HT_COST_UNREACHABLE] = !(ht_has_scan(scans) || scans->is_worth_telling) ||
				       (options->sections[HT_COST_LEAKED] == HT_NO &&
					options->cost != HT_COST_UNREACHABLE);
	size_t count = 0;
	for (size_t i = 0; i < HT_COUNT(order); i++) {
		if (!is_done[order[i]] && options->sections[order[i]] != HT_NO)
			costs[count++] = order[i];
		is_done[order[i]] = true;
	}
	return count;
}

void ht_print_sites(struct ht_report *report)
{
	enum ht_cost costs[HT_COST_COUNT];
	struct ht_ranking sections[HT_COST_COUNT];
	size_t count = choose_sections(report, costs), rows = 0;
	for (size_t i = 0; i < count; i++) {
		sections[i] = rank_sites(report, costs[i]);
		rows += sections[i].count;
	}
	ht_rankings_add_contexts(ht_report_sites(report), sections, count);
	if (report->profile->is_diff && count && !rows)
		fprintf(report->out, "\nNo site has changed%s.\n",
			has_changed_site(report) ? ", except in costs that --by=site shows" : "");
	for (size_t i = 0; i < count; i++) {
		if (costs[i] == HT_COST_UNREACHABLE) {
			print_unreachable_section(report, &sections[i]);
		} else if (sections[i].count) {
			fputc('\n', report->out);
			ht_print_fitted(report, HT_INK_HEADING, 0,
					section_title(report->profile, costs[i]));
			print_ranking(report, costs[i], &sections[i]);
		}
		free(sections[i].items);
	}
}
