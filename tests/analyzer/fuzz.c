#include "tests/analyzer/fuzz.h"

#include "analyzer/cli/options.h"
#include "analyzer/fold/filter.h"
#include "analyzer/merge/load_all.h"

#define require(condition) \
	((condition) ? (void)0 : (fputs("broken: " #condition "\n", stderr), abort()))

enum {
	PIPE_BYTES = 60000, /* An input must fit in a pipe that nobody reads yet. */
	MAX_WORDS = 8
};

size_t accepted_inputs;

/* The input's size picks one. */
static const char *const commands[][MAX_WORDS] = {
	{ "--print-suppressions", "--width=60" },
	{ "--collapse-crates=rayon,std", "--width=80", "--threshold=0" },
	{ "--expand-crates=app", "--bottom-up", "--threshold=0" },
	{ "--format=json", "--by=crate", "--growth", "--full-names" },
	{ "--format=folded", "--expand-recursion", "--show-startup", "--lines" },
	{ "--format=massif", "--collapse-crates=*" },
	{ "--format=pprof", "--temporary=thread", "--depth=3" },
	{ "--format=heaptrack", "-l", "--collapse-crates=std", "-s1", "-F/dev/null" },
	{ "--from=10ms", "--to=30ms", "--histogram", "--by=thread", "--growth" },
	{ "--from=begin", "--alloc-fn=*a*", "--format=json" },
	{ "--thread=2", "--tree", "--by=function" },
	{ "--diff=base", "--format=json", "--bottom-up" },
	{ "--format=html", "--collapse-crates=std" },
	{ "--format=svg", "--diff=base", "--bottom-up" },
	{ "--site=*", "--width=60" },
	{ "one", "two", "--site=a", "--by=process", "--growth", "--format=json" },
	{ "one", "two" },
	{ "one", "two", "--tree", "--filter-bt-function=a" },
	{ "--holders", "--width=60" },
	{ "--holders", "--diff=base", "--format=json" },
	{ "one", "two", "--holders", "--threshold=0" },
	{ "--cost=unreachable", "--at=scan", "--bottom-up" },
	{ "--format=suppressions", "--lines" },
};

static void check_row(void *context, const struct ht_row *row)
{
	ht_costs_add(context, &row->self, -1);
}

static void check_tree(struct ht_tree *tree, const struct ht_pruning *pruning, struct ht_costs rest)
{
	ht_tree_walk(tree, pruning, check_row, &rest);
	require(ht_costs_are_zero(&rest));
	ht_tree_deinit(tree);
}

static void check_sums(struct ht_report *report)
{
	const struct ht_profile *profile = report->profile;
	struct ht_costs rest = { 0 };
	ht_for_each (stack, &profile->stacks)
		ht_costs_add_stack(&rest, &profile->stacks, stack);
	ht_costs_add(&rest, &profile->totals.costs, -1);
	require(ht_costs_are_zero(&rest));

	struct ht_pruning pruning = ht_report_pruning(report, 5);
	struct ht_tree tree;
	ht_report_tree(report, &pruning, &tree);
	check_tree(&tree, &pruning, profile->totals.costs);
}

static void write_reports(const struct ht_analyzer_options *options, struct ht_profile *profile)
{
	struct ht_string_pool strings = { .recorded = &profile->table.strings };
	struct ht_folding folding;
	ht_folding_init(&folding, profile, &strings, &options->folding);
	ht_crate_rules_check(&options->folding.crates, &folding.spans, &profile->warnings);
	struct ht_report report;
	ht_report_init(&report, &folding, &options->report, "input");
	report.out = fopen("/dev/null", "we");
	report.style.width = options->width;
	require(report.out);
	check_sums(&report);
	if (options->function_filter)
		ht_filter_by_function(profile, &folding, options->function_filter);
	ht_for_each (output, &options->outputs)
		ht_error_destroy(output->format->write(&report));
	fclose(report.out);
	ht_report_deinit(&report);
	ht_folding_deinit(&folding);
	ht_pool_deinit(&strings);
}

static int pipe_of(const uint8_t *data, size_t size, char *path)
{
	int ends[2];
	require(pipe(ends) == 0);
	require(write(ends[1], data, size) == (ssize_t)size);
	close(ends[1]);
	sprintf(path, "/dev/fd/%d", ends[0]);
	return ends[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size > PIPE_BYTES)
		return 0;
	char *words[MAX_WORDS + 2] = { (char *)"fuzz" };
	int count = 1;
	for (const char *const *word = commands[size % HT_COUNT(commands)]; *word; word++)
		words[count++] = (char *)*word;
	struct ht_analyzer_options options;
	require(!ht_options_parse(count, words, &options));

	/* A base or a second file is the first half of the input. */
	char names[2][32];
	int whole = pipe_of(data, size, names[0]);
	int half = pipe_of(data, size / 2, names[1]);
	const char *paths[] = { names[0], names[1] };
	struct ht_profile profile;
	struct ht_error *error =
		ht_profile_load_all(paths, options.paths.count, options.base_path ? names[1] : NULL,
				    &options.query, &profile);
	close(whole);
	close(half);
	if (!error) {
		accepted_inputs++;
		write_reports(&options, &profile);
	}
	ht_error_destroy(error);
	ht_profile_deinit(&profile);
	ht_options_deinit(&options);
	return 0;
}
