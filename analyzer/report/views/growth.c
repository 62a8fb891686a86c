/* The view of the sites that grow, and of those that only seem to. */
#include <sys/param.h>

#include "analyzer/report/views/view.h"

enum {
	FIGURE_WIDTH = 10,
	NAME_COLUMN = 2 * FIGURE_WIDTH + 3,
	GROWING_SHOWN = 5,
	LEVEL_SHOWN = 3
};

static void print_course(struct ht_report *report, const struct ht_rising_site *site)
{
	const struct ht_profile *profile = report->profile;
	const struct ht_recorded_process *process = &profile->processes.items[site->process];
	struct ht_text text = { 0 };
	if (site->kind == HT_TREND_GROWING)
		ht_text_printf(&text, "rising since %s", ht_format_time(site->from_ms).text);
	else
		ht_text_printf(&text, "rose between %s and %s", ht_format_time(site->from_ms).text,
			       ht_format_time(site->until_ms).text);
	if (site->steps < HT_STEPS_OF_A_SLOPE)
		ht_text_printf(&text, ", in steps");
	if (site->kind == HT_TREND_STOPPED)
		ht_text_printf(&text, ", then level");
	if (profile->processes.count > 1)
		ht_text_printf(&text, ", in %s", ht_profile_string(profile, process->path));
	fprintf(report->out, "%*s", NAME_COLUMN + 2, "");
	ht_print_fitted(report, HT_INK_FAINT, NAME_COLUMN + 2, ht_text_string(&text));
	ht_text_deinit(&text);
}

static void print_growing(struct ht_report *report, const struct ht_growth *growth)
{
	const struct ht_sites *sites = ht_report_sites(report);
	size_t shown =
		MIN(growth->growing, report->options->top ? report->options->top : GROWING_SHOWN);
	HT_AUTO_FREE struct ht_site_context *contexts = ht_growth_contexts(sites, growth, shown);
	ht_print_fitted(report, HT_INK_HEADING, 0,
			"Growing: bytes that a site has gained, and not given back");
	ht_print(report, HT_INK_HEADING, "%*s %*s  site\n", FIGURE_WIDTH, "gained", FIGURE_WIDTH,
		 "per second");
	for (size_t i = 0; i < shown; i++) {
		const struct ht_rising_site *site = &growth->items[i];
		ht_print(report, HT_INK_HEADING, "%*s", FIGURE_WIDTH,
			 ht_format_amount(report->profile, site->rise_bytes, true).text);
		ht_print(report, HT_INK_PLAIN, " %*s  ", FIGURE_WIDTH,
			 ht_format_amount(report->profile, site->bytes_per_second, true).text);
		ht_print_span(report, HT_INK_HEADING, NAME_COLUMN,
			      sites->all.items[site->site].span);
		print_course(report, site);
		ht_print_context(report, &contexts[i], site->rise_bytes, true, NAME_COLUMN);
	}
	if (shown < growth->growing)
		ht_print(report, HT_INK_FAINT, "[%s more; --top=N shows them]\n",
			 ht_format_count((int64_t)(growth->growing - shown)).text);
}

static void print_level(struct ht_report *report, const struct ht_growth *growth)
{
	size_t end =
		MIN(growth->count,
		    growth->growing + (report->options->top ? report->options->top : LEVEL_SHOWN));
	fputc('\n', report->out);
	ht_print_fitted(report, HT_INK_HEADING, 0, "Not growing: these have levelled off");
	for (size_t i = growth->growing; i < end; i++) {
		const struct ht_rising_site *site = &growth->items[i];
		ht_print(report, HT_INK_PLAIN, "%*s %*s  ", FIGURE_WIDTH,
			 ht_format_amount(report->profile, site->rise_bytes, true).text,
			 FIGURE_WIDTH, ht_trend_names[site->kind]);
		ht_print_span(report, HT_INK_PLAIN, NAME_COLUMN,
			      ht_report_sites(report)->all.items[site->site].span);
	}
	if (end < growth->count)
		ht_print(report, HT_INK_FAINT, "[%s more]\n",
			 ht_format_count((int64_t)(growth->count - end)).text);
}

/* Returns whether all of the recordings are too short. */
static bool note_short_recordings(struct ht_report *report, const struct ht_growth *growth)
{
	size_t processes = report->profile->processes.count;
	if (growth->short_processes && growth->short_processes < processes &&
	    !report->profile->is_diff)
		ht_messages_add(&report->notes,
				"%zu of the %zu recordings have too few samples to tell what "
				"grows, and are left out of that",
				growth->short_processes, processes);
	return growth->short_processes == processes;
}

static void print_growth(struct ht_report *report)
{
	struct ht_growth growth = ht_growth_find(ht_report_sites(report), true);
	struct ht_text text = { 0 };
	ht_text_printf(
		&text,
		"the recording is too short to tell what keeps growing. It has %zu, about one for "
		"each 10 ms, and %d are needed; let the program run for a second or more",
		growth.most_samples, HT_FEWEST_TREND_SAMPLES);
	if (note_short_recordings(report, &growth))
		ht_print_message(report, HT_INK_HEADING, "Too few samples", ht_text_string(&text));
	else if (!growth.growing)
		ht_print(report, HT_INK_PLAIN, "No site keeps growing.\n");
	else
		print_growing(report, &growth);
	if (growth.count > growth.growing)
		print_level(report, &growth);
	ht_text_deinit(&text);
	free(growth.items);
}

static void write_site(struct ht_json *json, struct ht_report *report,
		       const struct ht_rising_site *site, const struct ht_site_context *context)
{
	ht_json_open(json, NULL, '{');
	ht_json_span(json, report, ht_report_sites(report)->all.items[site->site].span);
	ht_json_integer(json, "bytes_per_second", site->bytes_per_second);
	ht_json_open(json, "live_bytes", '[');
	for (size_t part = 0; part < HT_GROWTH_PARTS; part++)
		ht_json_integer(json, NULL, site->live_bytes[part]);
	ht_json_close(json, ']');
	ht_json_string(json, "trend", ht_trend_names[site->kind]);
	ht_json_integer(json, "gained_bytes", site->rise_bytes);
	ht_json_integer(json, "from_ms", site->from_ms);
	ht_json_integer(json, "until_ms", site->until_ms);
	ht_json_integer(json, "recording", site->process);
	ht_json_context(json, report, context, "gained_bytes");
	ht_json_close(json, '}');
}

static void write_growth(struct ht_json *json, struct ht_report *report)
{
	const struct ht_sites *sites = ht_report_sites(report);
	struct ht_growth growth = ht_growth_find(sites, true);
	if (note_short_recordings(report, &growth)) {
		ht_json_string(json, "growth", NULL);
		ht_json_string(json, "levelled", NULL);
		return;
	}
	HT_AUTO_FREE struct ht_site_context *contexts =
		ht_growth_contexts(sites, &growth, growth.count);
	size_t most = report->options->top ? report->options->top : SIZE_MAX;
	ht_json_open(json, "growth", '[');
	for (size_t i = 0; i < growth.growing; i++)
		write_site(json, report, &growth.items[i], &contexts[i]);
	ht_json_close(json, ']');
	ht_json_open(json, "levelled", '[');
	for (size_t i = growth.growing; i < growth.count && i - growth.growing < most; i++)
		write_site(json, report, &growth.items[i], &contexts[i]);
	ht_json_close(json, ']');
	free(growth.items);
}

const struct ht_view ht_growth_view = {
	.flag = "growth",
	.help = "the sites that keep growing",
	.print = print_growth,
	.write_json = write_growth,
	.moments = HT_GROWTH_MOMENTS,
	.refuses_diff = "--growth follows recordings over time; leave out --diff and --net",
};
