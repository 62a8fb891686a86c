#include "analyzer/cli/options.h"

#include <getopt.h>
#include <stddef.h>

#include "analyzer/cli/option_checks.h"
#include "analyzer/cli/option_values.h"
#include "analyzer/cli/places.h"
#include "analyzer/profile/names.h"
#include "analyzer/report/export/heaptrack.h"
#include "analyzer/report/views/table.h"
#include "common/format/format.h"

#define AT(member) offsetof(struct ht_analyzer_options, member)
/* The value of a boolean, which may be left out, attached, or the next word. */
#define BOOLEAN "[=BOOL]"

enum {
	FIRST_LONG_CODE = 256,
	HELP_COLUMN = 30
};

static struct ht_error *parse_output(struct ht_analyzer_options *options, void *field,
				     const char *value)
{
	(void)field;
	ht_push(&options->outputs,
		(struct ht_report_output){ .path = strcmp(value, "-") ? value : NULL });
	return NULL;
}

/* heaptrack_print's extra files come on top of the report. */
static struct ht_error *add_extra_output(struct ht_analyzer_options *options, const char *path,
					 const struct ht_format *format)
{
	ht_push(&options->outputs, (struct ht_report_output){ path, format });
	return NULL;
}

static struct ht_error *parse_flamegraph(struct ht_analyzer_options *options, void *field,
					 const char *value)
{
	(void)field;
	return add_extra_output(options, value, &ht_heaptrack_backtraces);
}

static struct ht_error *parse_histogram(struct ht_analyzer_options *options, void *field,
					const char *value)
{
	(void)field;
	return add_extra_output(options, value, &ht_heaptrack_sizes);
}

static struct ht_error *parse_massif(struct ht_analyzer_options *options, void *field,
				     const char *value)
{
	(void)field;
	return add_extra_output(options, value, &ht_massif_format);
}

static struct ht_error *parse_condition(struct ht_analyzer_options *options, void *field,
					const char *value)
{
	(void)field;
	ht_push(&options->conditions, (struct ht_condition){ 0 });
	return ht_condition_parse(value, ht_last(&options->conditions));
}

static struct ht_error *parse_crate_option(struct ht_analyzer_options *options, void *field,
					   const char *value)
{
	bool collapses = field == &options->folding.crates.collapsed;
	*(collapses ? &options->has_collapse_option : &options->has_expand_option) = true;
	return ht_parse_crates(options, field, value);
}

/* Scripts give heaptrack_print a limit of 0 to get the totals alone. */
static struct ht_error *parse_top(struct ht_analyzer_options *options, void *field,
				  const char *value)
{
	struct ht_error *error = ht_parse_count(options, field, value);
	for (int cost = 0; !options->report.top && cost < HT_COST_COUNT; cost++)
		options->report.sections[cost] = HT_NO;
	return error;
}

static struct ht_error *parse_temporary(struct ht_analyzer_options *options, void *field,
					const char *value)
{
	(void)options;
	bool per_thread = *(bool *)field = !strcmp(value, "thread");
	return per_thread || !strcmp(value, "process")
		       ? NULL
		       : ht_error_create("expected thread or process");
}

struct analyzer_option {
	const char *name;
	char letter;
	const char *value;
	ht_value_parser *parse;
	size_t offset;
	const char *help;
};

/* A row with only a help text is a heading, and the empty row stands for the views' flags. */
static const struct analyzer_option table[] = {
	{ .help = "Views (without one: the totals and the top sites)" },
	{ "tree", 0, NULL, ht_set_flag, AT(report.tree), "the span tree, from callers to callees" },
	{ "bottom-up", 0, NULL, ht_set_flag, AT(report.bottom_up),
	  "the span tree, from sites to their callers" },
	{ "by", 0, "KEY", ht_parse_grouping, AT(report.by),
	  "crate, module, file, function, site, thread or process" },
	{ "site", 0, "PATTERN", ht_parse_string, AT(report.site),
	  "all about one site: a function, or FILE:LINE" },
	{ 0 },
	{ "live", 0, NULL, ht_set_flag, AT(is_live), "follow a running recording, like top" },
	{ "interval", 0, "TIME", ht_parse_interval, AT(interval_ms),
	  "between --live's summaries, with no terminal (2s)" },

	{ .help = "Sorting and pruning" },
	{ "cost", 0, "COST", ht_parse_cost, AT(report.cost),
	  "peak, allocations, allocated, temporary, leaked, unreachable" },
	{ "threshold", 0, "PERCENT", ht_parse_percent, AT(report.threshold),
	  "pool what is smaller (in a tree: 1)" },
	{ "depth", 0, "N", ht_parse_positive, AT(report.depth), "pool what is deeper" },
	{ "top", 'n', "N", parse_top, AT(report.top), "sites in a section, or rows in a table" },

	{ .help = "Folding" },
	{ "collapse-crates", 0, "LIST", parse_crate_option, AT(folding.crates.collapsed),
	  "fold these crates or namespaces; globs work" },
	{ "expand-crates", 0, "LIST", parse_crate_option, AT(folding.crates.expanded),
	  "fold all other crates" },
	{ "expand-recursion", 0, BOOLEAN, ht_parse_choice, AT(expand_recursion),
	  "show every level of recursion" },
	{ "show-startup", 0, NULL, ht_set_flag, AT(folding.show_startup),
	  "show the frames above main and thread entry" },
	{ "alloc-fn", 0, "NAME", ht_parse_pattern, AT(folding.naming.alloc_functions),
	  "charge this function's callers instead" },
	{ "full-names", 0, NULL, ht_set_flag, AT(folding.naming.full_names),
	  "keep generic arguments and whole paths" },

	{ .help = "Questions (TIME is like 1.5s, 2d, -10m or 14:30, or the name of a mark)" },
	{ "at", 0, "TIME", ht_parse_moment, AT(query.to), "what was live then" },
	{ "from", 0, "TIME", ht_parse_time, AT(query.from), "only blocks allocated after then" },
	{ "to", 0, "TIME", ht_parse_time, AT(query.to), "stop there, and show what is still live" },
	{ "net", 0, NULL, ht_set_flag, AT(query.is_net), "the net change between --from and --to" },
	{ "all-parts", 0, NULL, ht_set_flag, AT(query.with_all_parts),
	  "add the other parts of a rotated recording" },
	{ "with-children", 0, NULL, ht_set_flag, AT(query.with_children),
	  "add the other processes of the same run" },
	{ "thread", 0, "THREAD", ht_parse_string, AT(query.thread),
	  "only blocks of this thread: number, id or name" },
	{ "pages-as-heap", 0, BOOLEAN, ht_parse_choice, AT(pages_as_heap),
	  "measure mapped bytes, not heap blocks" },
	{ "temporary", 0, "SCOPE", parse_temporary, AT(query.temporary_per_thread),
	  "judge temporaries per process or per thread" },
	{ "diff", 'd', "BASE", ht_parse_string, AT(base_path),
	  "the change since another recording" },
	{ "fail-if", 0, "CHECK", parse_condition, 0,
	  "exit 3 if, say, 'peak>+5%' or 'unreachable>0'" },
	{ "suppressions", 0, "FILE", ht_parse_list_item, AT(suppression_paths),
	  "known leaks, as for LeakSanitizer or Valgrind" },

	{ .help = "Naming frames later (PATHS are files or directories, between colons)" },
	{ "debug-paths", 0, "PATHS", ht_parse_places, AT(query.naming.search.debug_paths),
	  "debug files and unstripped builds" },
	{ "extra-paths", 0, "PATHS", ht_parse_places, AT(query.naming.search.extra_paths),
	  "look here first for programs and libraries" },
	{ "sysroot", 0, "DIR", ht_parse_sysroot, AT(query.naming.search.sysroot),
	  "the traced machine's file system" },
	{ "debuginfod", 0, NULL, ht_set_flag, AT(query.naming.search.use_debuginfod),
	  "download debug files from DEBUGINFOD_URLS" },

	{ .help = "Output" },
	{ "output", 'o', "FILE", parse_output, 0,
	  "write there, in the format that its name tells" },
	{ "format", 0, "FORMAT", ht_parse_format, AT(format), NULL },
	{ "lines", 0, NULL, ht_set_flag, AT(report.with_lines),
	  "tell lines apart in folded stacks and flames" },
	{ "width", 0, "N", ht_parse_positive, AT(width), "fit text into N columns" },
	{ "color", 0, BOOLEAN, ht_parse_choice, AT(colour),
	  "use colour, or not, whatever the output is" },
	{ "help", 'h', NULL, ht_set_flag, AT(help), "show this help" },
	{ "version", 'v', NULL, ht_set_flag, AT(version), "show the version" },

	{ .help = "As in heaptrack_print" },
	{ "file", 'f', "FILE", ht_parse_list_item, AT(paths), "a recording to read" },
	{ "shorten-templates", 't', BOOLEAN, ht_parse_choice, AT(shorten), "0 is --full-names" },
	{ "merge-backtraces", 'm', BOOLEAN, ht_parse_choice, AT(report.merge_backtraces),
	  "0 lists stacks in the heaptrack format" },
	{ "print-peaks", 'p', BOOLEAN, ht_parse_choice, AT(report.sections[HT_COST_PEAK]),
	  "the section on the peak" },
	{ "print-allocators", 'a', BOOLEAN, ht_parse_choice,
	  AT(report.sections[HT_COST_ALLOCATIONS]), "the section on calls" },
	{ "print-temporary", 'T', BOOLEAN, ht_parse_choice, AT(report.sections[HT_COST_TEMPORARY]),
	  "the section on temporaries" },
	{ "print-leaks", 'l', BOOLEAN, ht_parse_choice, AT(report.sections[HT_COST_LEAKED]),
	  "the section on leaks" },
	{ "print-suppressions", 0, BOOLEAN, ht_parse_choice, AT(report.list_suppressions),
	  "the suppressions that matched" },
	{ "peak-limit", 0, "N", parse_top, AT(report.top), "--top" },
	{ "sub-peak-limit", 's', "N", ht_parse_count, AT(report.backtraces_per_site),
	  "stacks for a site in the heaptrack format" },
	{ "print-flamegraph", 'F', "FILE", parse_flamegraph, 0,
	  "also write each backtrace and its cost" },
	{ "flamegraph-cost-type", 0, "COST", ht_parse_cost, AT(report.flamegraph_cost),
	  "that cost (allocations)" },
	{ "print-histogram", 'H', "FILE", parse_histogram, 0,
	  "also write the calls for each size" },
	{ "print-massif", 'M', "FILE", parse_massif, 0, "also write Massif's format" },
	{ "massif-threshold", 0, "PERCENT", ht_parse_percent, AT(report.massif_threshold),
	  "pool what is smaller there (1)" },
	{ "massif-detailed-freq", 0, "N", ht_parse_count, AT(report.massif_detailed_every),
	  "give every Nth snapshot a tree (2)" },
	{ "filter-bt-function", 0, "TEXT", ht_parse_string, AT(function_filter),
	  "only stacks with such a function" },
	{ "disable-builtin-suppressions", 0, NULL, ht_set_flag, AT(query.no_builtin_suppressions),
	  "count glibc's and GLib's one-off leaks" },
	{ "disable-embedded-suppressions", 0, NULL, ht_set_flag, AT(query.no_embedded_suppressions),
	  "ignore the program's own suppressions" },
};

enum {
	MAX_OPTIONS = HT_COUNT(table) + HT_VIEW_COUNT
};

/* The table with the views' flags filled in. */
struct analyzer_option_list {
	struct analyzer_option items[MAX_OPTIONS];
	size_t count;
};

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct analyzer_option *)a)->name,
		      ((const struct analyzer_option *)b)->name);
}

static void add_view_flags(struct analyzer_option_list *list)
{
	size_t first = list->count;
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++)
		if (ht_views[id]->flag)
			list->items[list->count++] = (struct analyzer_option){
				.name = ht_views[id]->flag,
				.parse = ht_set_flag,
				.offset = AT(report.view_flags) + id * sizeof(bool),
				.help = ht_views[id]->help,
			};
	qsort(list->items + first, list->count - first, sizeof(*list->items), by_name);
}

static void list_options(struct analyzer_option_list *list)
{
	list->count = 0;
	for (size_t i = 0; i < HT_COUNT(table); i++) {
		if (table[i].name || table[i].help)
			list->items[list->count++] = table[i];
		else
			add_view_flags(list);
	}
}

static bool is_boolean(const struct analyzer_option *option)
{
	return option->value && !strcmp(option->value, BOOLEAN);
}

static void print_option(FILE *out, const struct analyzer_option *option)
{
	int column = fprintf(out, "  %c%c%c --%s%s%s", option->letter ? '-' : ' ',
			     option->letter ? option->letter : ' ', option->letter ? ',' : ' ',
			     option->name, option->value && !is_boolean(option) ? "=" : "",
			     option->value ? option->value : "");
	if (column >= HELP_COLUMN)
		fputc('\n', out);
	fprintf(out, "%*s", column >= HELP_COLUMN ? HELP_COLUMN : HELP_COLUMN - column, "");
	fputs(option->help ? option->help : "", out);
	for (size_t i = 0; !option->help && ht_formats[i]; i++)
		fprintf(out, "%s%s", i ? "|" : "", ht_formats[i]->name);
	fputc('\n', out);
}

void ht_options_print_help(FILE *out)
{
	fputs("Usage: heaptrace-analyze [OPTION]... [RECORDING]...\n"
	      "Reports on recordings by heaptrace or heaptrack. Several are merged; with none\n"
	      "it reads " HT_DEFAULT_RECORDING ", and - is standard input.\n",
	      out);
	struct analyzer_option_list list;
	list_options(&list);
	ht_for_each (option, &list) {
		if (option->name)
			print_option(out, option);
		else
			fprintf(out, "\n%s:\n", option->help);
	}
	fputs("\nExit status: 0 done, 1 failure, 2 wrong usage, 3 a --fail-if check holds.\n"
	      "See heaptrace-analyze(1).\n",
	      out);
}

static int code_of(const struct analyzer_option_list *list, const struct analyzer_option *option)
{
	return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - list->items);
}

static const struct analyzer_option *option_with_code(const struct analyzer_option_list *list,
						      int code)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].name && code_of(list, &list->items[i]) == code)
			return &list->items[i];
	return NULL;
}

static struct ht_error *explain_misuse(const struct analyzer_option_list *list, int code,
				       const char *word)
{
	const struct analyzer_option *option = option_with_code(list, optopt);
	if (option && code == ':')
		return ht_error_create("--%s needs a value: %s", option->name, option->value);
	if (option)
		return ht_error_create("--%s takes no value", option->name);
	if (optopt)
		return ht_error_create("there is no option -%c", optopt);
	return ht_error_create("%s is not an option, or is short for several", word);
}

static struct ht_error *apply(const struct analyzer_option *option, const char *value,
			      struct ht_analyzer_options *options)
{
	struct ht_error *cause = option->parse(options, (char *)options + option->offset, value);
	if (!cause)
		return NULL;
	struct ht_error *error =
		ht_error_create("--%s '%s': %s", option->name, value, cause->message);
	ht_error_destroy(cause);
	return error;
}

static struct ht_error *read_arguments(int argc, char **argv, struct ht_analyzer_options *options)
{
	struct analyzer_option_list list;
	list_options(&list);
	struct option longs[MAX_OPTIONS + 1] = { 0 };
	/* Operands come back in order, as code 1, and a missing value as ':'. */
	char letters[3 * MAX_OPTIONS + 3] = "-:";
	char *next_letter = letters + 2;
	size_t count = 0;
	ht_for_each (option, &list) {
		int argument = is_boolean(option) ? optional_argument : option->value != NULL;
		if (option->name)
			longs[count++] = (struct option){ option->name, argument, NULL,
							  code_of(&list, option) };
		if (option->letter)
			next_letter +=
				sprintf(next_letter, "%c%.*s", option->letter, argument, "::");
	}
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
		const struct analyzer_option *option =
			option_with_code(&list, code == 1 ? 'f' : code);
		if (!option)
			return explain_misuse(&list, code, argv[optind - 1]);
		const char *value = optarg;
		if (is_boolean(option) && !value && optind < argc && ht_choice_of(argv[optind]))
			value = argv[optind++];
		struct ht_error *error = apply(option, value, options);
		if (error)
			return error;
	}
	for (; optind < argc; optind++)
		ht_push(&options->paths, argv[optind]);
	return NULL;
}

static void apply_folding_defaults(struct ht_analyzer_options *options)
{
	struct ht_folding_rules *folding = &options->folding;
	const char *collapsed = getenv("COLLAPSE_CRATES");
	const char *expanded = getenv("EXPAND_CRATES");
	const char *recursion = getenv("EXPAND_RECURSION");
	if (collapsed && !options->has_collapse_option)
		ht_parse_crates(options, &folding->crates.collapsed, collapsed);
	if (expanded && !options->has_expand_option)
		ht_parse_crates(options, &folding->crates.expanded, expanded);
	folding->crates.expanding_wins =
		options->has_expand_option && !options->has_collapse_option;
	folding->expand_recursion =
		options->expand_recursion
			? options->expand_recursion == HT_YES
			: recursion && *recursion && ht_choice_of(recursion) != HT_NO;
	folding->naming.full_names |= options->shorten == HT_NO;
	if ((options->has_collapse_option || options->has_expand_option) &&
	    ht_shows_summary(&options->report))
		options->report.tree = true;
}

static struct ht_error *resolve_outputs(struct ht_analyzer_options *options)
{
	size_t chosen = 0;
	ht_for_each (output, &options->outputs)
		chosen += !output->format;
	if (!chosen)
		ht_push(&options->outputs, (struct ht_report_output){ 0 });
	ht_for_each (output, &options->outputs) {
		const struct ht_format *named =
			output->path ? ht_format_for_file(output->path) : NULL;
		/* Of several files, --format is for those whose names do not tell. */
		if (!output->format)
			output->format =
				options->format && !(named && chosen > 1) ? options->format : named;
		if (!output->format && output->path && strchr(ht_base_name(output->path), '.'))
			return ht_error_create("the name %s does not tell a format; add --format",
					       output->path);
		output->format = output->format ? output->format : ht_formats[0];
		if (output->format->is_binary && !output->path && isatty(STDOUT_FILENO))
			return ht_error_create("the %s format is binary; add -o FILE",
					       output->format->name);
		if (output->format->refuses_diff && ht_options_show_change(options))
			return ht_error_create("the %s format cannot show a diff; leave out --%s",
					       output->format->name,
					       options->base_path ? "diff" : "net");
		if (output->format->moments > options->query.moments)
			options->query.moments = output->format->moments;
		options->query.wants_all_habits |= output->format->needs_all_habits;
	}
	/* The summary mentions clear growth. */
	ht_for_each (output, &options->outputs)
		if (output->format == &ht_text_format && ht_shows_summary(&options->report) &&
		    !options->query.moments)
			options->query.moments = HT_GROWTH_MOMENTS;
	options->query.skips_thread_costs = options->outputs.count == 1 &&
					    options->outputs.items[0].format == &ht_text_format &&
					    ht_shows_summary(&options->report);
	return NULL;
}

static void apply_view_needs(struct ht_analyzer_options *options)
{
	options->query.wants_all_habits = options->report.site != NULL;
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++) {
		if (!ht_view_is_chosen(id, &options->report))
			continue;
		options->query.explains_memory |= ht_views[id]->needs_reading;
		if (ht_views[id]->moments > options->query.moments)
			options->query.moments = ht_views[id]->moments;
	}
}

struct ht_error *ht_options_parse(int argc, char **argv, struct ht_analyzer_options *ret)
{
	*ret = (struct ht_analyzer_options){ .report = { .threshold = -1,
							 .backtraces_per_site = 5,
							 .flamegraph_cost = HT_COST_ALLOCATIONS,
							 .massif_threshold = 1,
							 .massif_detailed_every = 2 } };
	struct ht_error *error = read_arguments(argc, argv, ret);
	/* All that a scan can say of a period is the change from one scan to another. */
	ret->query.is_net |= ret->query.from.text && ret->report.view_flags[HT_VIEW_holders];
	/* The launcher has its checks tried with --version, before it runs the program. */
	error = error ? error : ht_check_conditions(ret);
	if (error || ret->help || ret->version)
		return error;
	if (!ret->paths.count)
		ht_push(&ret->paths, HT_DEFAULT_RECORDING);
	if (ret->query.from.text)
		ret->query.earliest = ret->query.from;
	if (!ret->report.has_cost && (ret->query.from.text || ret->query.to.text))
		ret->report.cost = HT_COST_LEAKED;
	/* The peak up to one time, less the peak up to another, says nothing of a site. */
	if (ret->query.is_net && !ret->report.sections[HT_COST_PEAK] &&
	    ret->report.cost != HT_COST_PEAK)
		ret->report.sections[HT_COST_PEAK] = HT_NO;
	apply_view_needs(ret);
	/* Suppressions that were not asked for are about heap blocks. */
	if ((ret->query.ignores_heap = ret->pages_as_heap == HT_YES))
		ret->query.no_builtin_suppressions = ret->query.no_embedded_suppressions = true;
	apply_folding_defaults(ret);
	error = resolve_outputs(ret);
	return error ? error : ht_check_combinations(ret);
}

void ht_options_deinit(struct ht_analyzer_options *options)
{
	free(options->paths.items);
	free(options->suppression_paths.items);
	free(options->outputs.items);
	ht_places_deinit(&options->query.naming.search);
	ht_for_each (condition, &options->conditions)
		free(condition->pattern);
	free(options->conditions.items);
	ht_patterns_deinit(&options->query.suppressions);
	ht_stack_rules_deinit(&options->query.stack_rules);
	ht_patterns_deinit(&options->folding.crates.collapsed);
	ht_patterns_deinit(&options->folding.crates.expanded);
	ht_patterns_deinit(&options->folding.naming.alloc_functions);
}
