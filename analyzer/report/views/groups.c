/* The view of --by: the costs of each crate, module, file, function, site or thread. */
#include "analyzer/report/views/view.h"

static void print_name(struct ht_report *report, size_t column, const struct ht_group *group)
{
	struct ht_text name = { 0 };
	bool is_shortened = group->is_inferred && !report->folding->rules->naming.full_names;
	ht_text_printf(&name, "%s%s",
		       is_shortened ? ht_inferred_short_path(group->name) : group->name,
		       group->is_inferred ? HT_INFERRED_MARK : "");
	ht_print_fitted(report, HT_INK_PLAIN, column, ht_text_string(&name));
	ht_text_deinit(&name);
}

static void print_groups(struct ht_report *report)
{
	const struct ht_report_options *options = report->options;
	struct ht_groups groups =
		ht_sites_group(ht_report_sites(report), options->by, options->cost);
	struct ht_pruning pruning = ht_report_pruning(report, 0);
	struct ht_columns columns =
		ht_print_column_headings(report, ht_grouping_names[options->by]);
	struct ht_costs rest = { 0 };
	struct ht_costs total = { 0 };
	size_t shown = 0;
	ht_for_each (group, &groups) {
		ht_costs_add(&total, &group->costs, 1);
		if (shown == ht_rows_shown(report) || !ht_pruning_keeps(&pruning, &group->costs)) {
			ht_costs_add(&rest, &group->costs, 1);
			continue;
		}
		shown++;
		ht_print_costs(report, HT_INK_PLAIN, &columns, &group->costs);
		if (group->span)
			ht_print_span(report, HT_INK_PLAIN, columns.total_width, group->span);
		else
			print_name(report, columns.total_width, group);
		ht_report_check_name(report, group->span, &group->costs);
	}
	if (shown < groups.count) {
		ht_print_costs(report, HT_INK_FAINT, &columns, &rest);
		ht_print(report, HT_INK_FAINT, "[%s more]\n",
			 ht_format_count((int64_t)(groups.count - shown)).text);
	}
	ht_print_costs(report, HT_INK_HEADING, &columns, &total);
	ht_print_fitted(report, HT_INK_HEADING, columns.total_width, "total");
	free(groups.items);
}

static void write_groups(struct ht_json *json, struct ht_report *report)
{
	const struct ht_report_options *options = report->options;
	struct ht_groups groups =
		ht_sites_group(ht_report_sites(report), options->by, options->cost);
	ht_json_open(json, "groups", '[');
	ht_for_each (group, &groups) {
		ht_json_open(json, NULL, '{');
		if (group->span)
			ht_json_span(json, report, group->span);
		else
			ht_json_string(json, "name", group->name);
		if (group->is_inferred)
			ht_json_bool(json, "inferred", true);
		ht_json_costs(json, &group->costs,
			      options->by != HT_BY_THREAD && ht_has_scan(&report->profile->scans));
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	free(groups.items);
}

static bool is_chosen(const struct ht_report_options *options)
{
	return options->by != HT_BY_NOTHING && options->by != HT_BY_PROCESS;
}

const struct ht_view ht_groups_view = {
	.is_chosen = is_chosen,
	.print = print_groups,
	.write_json = write_groups,
};
