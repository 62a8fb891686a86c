/* heaptrace-analyze: reads recordings, writes each output, and evaluates --fail-if. */
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "analyzer/base/progress.h"
#include "analyzer/cli/option_checks.h"
#include "analyzer/cli/places.h"
#include "analyzer/cli/recording.h"
#include "analyzer/fold/filter.h"
#include "analyzer/live/live.h"
#include "analyzer/merge/load_all.h"
#include "analyzer/profile/names.h"
#include "analyzer/replay/suppression_file.h"
#include "analyzer/report/scan_notes.h"
#include "analyzer/report/terminal.h"
#include "analyzer/report/views/table.h"
#include "analyzer/views/selection.h"

enum {
	EXIT_USAGE = 2,
	EXIT_CHECK_FAILED = 3
};

static void say(const char *prefix, const char *message, const char *suffix)
{
	struct ht_text clean = { 0 };
	ht_text_append_printable(&clean, message, strlen(message));
	ht_progress_stop();
	fprintf(stderr, "heaptrace-analyze: %s%s%s\n", prefix, ht_text_string(&clean), suffix);
	ht_text_deinit(&clean);
}

/* Takes over error. */
static int fail(struct ht_error *error, int status)
{
	say("", error->message, status == EXIT_USAGE ? " (see --help)" : "");
	ht_error_destroy(error);
	return status;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_input(const struct ht_analyzer_options *options, const char *path)
{
	struct stat output;
	struct stat input;
	if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
		return false;
	for (size_t i = 0; i <= options->paths.count; i++) {
		const char *name =
			i < options->paths.count ? options->paths.items[i] : options->base_path;
		if (name &&
		    !(strcmp(name, "-") ? stat(name, &input) : fstat(STDIN_FILENO, &input)) &&
		    is_same_file(&input, &output))
			return true;
	}
	return false;
}

static bool holds_suppressions(const struct ht_analyzer_options *options, const char *path)
{
	struct stat output;
	struct stat input;
	ht_for_each (name, &options->suppression_paths)
		if (!stat(path, &output) && S_ISREG(output.st_mode) && !stat(*name, &input) &&
		    is_same_file(&input, &output))
			return true;
	return false;
}

static struct ht_error *write_output(const struct ht_analyzer_options *options,
				     const struct ht_report_output *output,
				     struct ht_report *report)
{
	const char *name = output->path ? output->path : "standard output";
	HT_PHASE(.action = "writing", .subject = output->path ? ht_base_name(name) : "the report");
	FILE *out = output->path ? fopen(output->path, "we") : stdout;
	if (!out)
		return ht_error_from_errno(errno, "cannot write %s", name);
	report->out = ht_progress_guard(out);
	report->style = ht_style_of(out);
	report->style.width = options->width ? options->width : report->style.width;
	report->style.colour = options->colour ? options->colour == HT_YES : report->style.colour;
	struct ht_error *error = output->format->write(report);
	bool has_failed = ferror(report->out);
	has_failed |= report->out != out && fclose(report->out) != 0;
	has_failed |= (output->path ? fclose(out) : fflush(out)) != 0;
	return error || !has_failed ? error : ht_error_from_errno(errno, "cannot write %s", name);
}

/*
 * Prints on stderr the scope and notes that no output has shown. Warnings are printed there too,
 * unless a report has just put them on the same stream.
 */
static void repeat_messages(const struct ht_analyzer_options *options,
			    const struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct stat out;
	struct stat err;
	bool is_one_stream = !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &err) &&
			     is_same_file(&out, &err);
	bool has_notes = false;
	bool has_warnings = false;
	ht_for_each (output, &options->outputs) {
		has_notes |= output->format->shows_notes;
		has_warnings |= output->format->shows_notes && !output->path && is_one_stream;
	}
	for (size_t i = 0; !has_notes && i < profile->scope.count; i++)
		say("showing ", profile->scope.items[i], "");
	for (size_t i = 0; !has_warnings && i < profile->warnings.count; i++)
		say("warning: ", profile->warnings.items[i], "");
	for (size_t i = 0; !has_notes && i < report->notes.count; i++)
		say("note: ", report->notes.items[i], "");
	struct ht_messages scans = { 0 };
	if (!has_notes && ht_options_scan_user(options))
		ht_describe_scans(profile, &scans);
	ht_for_each (line, &scans)
		say("scan: ", *line, "");
	ht_messages_deinit(&scans);
}

static void check_site_pattern(const char *pattern, struct ht_folding *folding,
			       struct ht_messages *warnings)
{
	struct ht_sites sites;
	struct ht_selection selection;
	ht_sites_init(&sites, folding);
	ht_select_sites(&selection, &sites, pattern);
	if (!selection.matches.count)
		ht_messages_add(warnings,
				"no site or function matches `%s`; --by=site lists the sites",
				pattern);
	ht_selection_deinit(&selection);
	ht_sites_deinit(&sites);
}

/* The last changes to the profile, which need the names that folding has worked out. */
static void apply_selection(const struct ht_analyzer_options *options, struct ht_folding *folding,
			    struct ht_profile *profile)
{
	ht_naming_rules_check(&options->folding.naming, &folding->spans, &profile->warnings);
	if (options->report.site)
		check_site_pattern(options->report.site, folding, &profile->warnings);
	ht_crate_rules_check(&options->folding.crates, &folding->spans, &profile->warnings);
	if (options->function_filter)
		ht_filter_by_function(profile, folding, options->function_filter);
	if ((options->report.by == HT_BY_THREAD ||
	     ht_view_is_chosen(HT_VIEW_threads, &options->report)) &&
	    !profile->has_threads)
		ht_messages_add(&profile->warnings, "heaptrack does not record threads; record "
						    "with heaptrace to tell them apart");
}

static struct ht_error *write_outputs(const struct ht_analyzer_options *options,
				      struct ht_profile *profile)
{
	HT_PHASE(.action = "preparing the report");
	struct ht_string_pool strings = { .recorded = &profile->table.strings };
	struct ht_folding folding;
	ht_folding_init(&folding, profile, &strings, &options->folding);
	apply_selection(options, &folding, profile);

	struct ht_report report;
	ht_report_init(&report, &folding, &options->report, options->paths.items[0]);
	struct ht_error *error = NULL;
	for (size_t i = 0; !error && i < options->outputs.count; i++)
		error = write_output(options, &options->outputs.items[i], &report);
	if (!error)
		repeat_messages(options, &report);
	ht_report_deinit(&report);
	ht_folding_deinit(&folding);
	ht_pool_deinit(&strings);
	return error;
}

static struct ht_error *prepare(struct ht_analyzer_options *options)
{
	ht_for_each (output, &options->outputs) {
		if (output->path && holds_suppressions(options, output->path))
			return ht_error_create(
				"%s would lose the suppressions that it has; write to "
				"another file, and append that",
				output->path);
		if (output->path && output->format->write && is_input(options, output->path))
			return ht_error_create(
				"%s is a recording being read; choose another name for the output",
				output->path);
	}
	struct ht_error *error = ht_places_check(&options->query.naming.search);
	for (size_t i = 0; !error && i < options->suppression_paths.count; i++)
		error = ht_suppressions_read(options->suppression_paths.items[i], &options->query);
	return error;
}

static struct ht_error *load_and_report(const struct ht_analyzer_options *options,
					struct ht_profile *profile)
{
	struct ht_error *error = ht_profile_load_all(options->paths.items, options->paths.count,
						     options->base_path, &options->query, profile);
	if (!error && ht_options_scan_user(options) && !ht_has_scan(&profile->scans))
		error = ht_error_create("%s needs a scan: %s", ht_options_scan_user(options),
					ht_profile_string(profile, profile->scans.why_unscanned));
	return error ? error : write_outputs(options, profile);
}

static struct ht_error *load_and_save(const struct ht_analyzer_options *options,
				      struct ht_profile *profile)
{
	const char *destination = options->outputs.items[0].path;
	struct ht_error *error =
		ht_save_recording(options->paths.items[0], destination, &options->query, profile);
	for (size_t i = 0; !error && i < profile->warnings.count; i++)
		say("warning: ", profile->warnings.items[i], "");
	if (!error && destination && isatty(STDERR_FILENO))
		say("wrote ", destination, "");
	if (!error && destination && fnmatch("*.zst", destination, 0) != 0)
		say("note: ", destination,
		    " needs a name that ends in .zst for heaptrack to open it");
	return error;
}

static int check_conditions(const struct ht_analyzer_options *options,
			    const struct ht_profile *profile)
{
	HT_PHASE(.action = "checking the conditions");
	struct ht_string_pool strings = { .recorded = &profile->table.strings };
	struct ht_folding folding = { 0 };
	struct ht_sites sites = { 0 };
	struct ht_messages warnings = { 0 };
	int status = EXIT_SUCCESS;
	ht_for_each (condition, &options->conditions) {
		struct ht_error *obstacle = ht_condition_find_obstacle(condition, profile);
		if (obstacle) {
			status = fail(obstacle, status ? status : EXIT_FAILURE);
			continue;
		}
		if (condition->pattern && !sites.folding) {
			ht_folding_init(&folding, profile, &strings, &options->folding);
			ht_sites_init(&sites, &folding);
		}
		struct ht_error *failure =
			ht_condition_check(condition, profile, &sites, &warnings);
		status = failure ? fail(failure, EXIT_CHECK_FAILED) : status;
	}
	ht_for_each (warning, &warnings)
		say("warning: ", *warning, "");
	ht_messages_deinit(&warnings);
	ht_sites_deinit(&sites);
	ht_folding_deinit(&folding);
	ht_pool_deinit(&strings);
	return status;
}

static int watch(const struct ht_analyzer_options *options)
{
	const struct ht_report_options *report = &options->report;
	struct ht_error *error = ht_live_run(&(struct ht_live_options){
		.path = options->paths.items[0],
		.naming = options->query.naming,
		.folding = &options->folding,
		.order = report->cost == HT_COST_ALLOCATIONS ? HT_LIVE_BY_CALLS : HT_LIVE_BY_BYTES,
		.top = report->top,
		.width = options->width,
		.interval_ms = options->interval_ms,
	});
	return error ? fail(error, EXIT_FAILURE) : EXIT_SUCCESS;
}

static int analyze(struct ht_analyzer_options *options)
{
	struct ht_error *error = prepare(options);
	if (error)
		return fail(error, EXIT_FAILURE);
	if (options->is_live)
		return watch(options);
	if (ht_style_of(stderr).width)
		ht_progress_start(ht_style_of(stderr).width);
	struct ht_profile profile;
	error = ht_options_save_recording(options) ? load_and_save(options, &profile)
						   : load_and_report(options, &profile);
	int status = error ? fail(error, EXIT_FAILURE) : check_conditions(options, &profile);
	ht_progress_stop();
	ht_profile_deinit(&profile);
	return status;
}

int main(int argc, char **argv)
{
	ht_tune_malloc();
	struct ht_analyzer_options options;
	struct ht_error *error = ht_options_parse(argc, argv, &options);
	int status = EXIT_SUCCESS;
	if (error)
		status = fail(error, EXIT_USAGE);
	else if (options.help)
		ht_options_print_help(stdout);
	else if (options.version)
		puts("heaptrace-analyze " PACKAGE_VERSION);
	else
		status = analyze(&options);
	ht_options_deinit(&options);
	return status;
}
