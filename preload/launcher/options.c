#include "preload/launcher/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "common/base/duration.h"
#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/say.h"
#include "preload/protocol/protocol.h"
#include "preload/protocol/rotation_settings.h"
#include "preload/protocol/sample_size.h"
#include "preload/protocol/scan_request.h"
#include "preload/protocol/toggle_signal.h"

/* An option's key is its letter, or one of these if it has none. */
enum {
	KEY_FOLLOW = UCHAR_MAX + 1,
	KEY_SAMPLE,
	KEY_ROTATE,
	KEY_KEEP,
	KEY_LIVE,
	KEY_DURATION,
	KEY_PAUSED,
	KEY_SIGNAL,
	KEY_LEAKS,
	KEY_SCAN,
	KEY_FAIL_IF,
	KEY_DIFF,
	KEY_SUPPRESSIONS,
	KEY_ASAN,
	KEY_NO_EFFECT,
};

static const struct launcher_option {
	int key;
	const char *name;
	const char *argument; /* In brackets if it is optional. */
	/* NULL hides an option that exists only for compatibility with heaptrack. */
	const char *help;
} table[] = {
	{ 'o', "output", "FILE", "record to FILE (default out.zst); %p %h %n %q{VAR} expand" },
	{ KEY_FOLLOW, "follow-children", "[=GLOB]",
	  "give each child, or each with such a name, a recording" },
	{ KEY_SAMPLE, "sample", "BYTES", "record one allocation per BYTES on average, as in 512K" },
	{ KEY_ROTATE, "rotate", "LIMIT",
	  "begin a new part after a time or size, as in 1h or 100M" },
	{ KEY_KEEP, "keep", "N", "delete all but the last N finished parts" },
	{ KEY_LIVE, "live", NULL, "watch the heap meanwhile, as in top" },
	{ 'p', "pid", "PID", "attach to a running process, until Ctrl-C" },
	{ KEY_DURATION, "duration", "TIME", "detach after TIME, as in 500ms, 30s, 5m or 1h" },
	{ KEY_PAUSED, "paused", NULL, "start with recording paused" },
	{ KEY_SIGNAL, "signal", "SIGNAL", "resume or pause whenever SIGNAL comes, as in USR2" },
	{ KEY_LEAKS, "leaks", "[=no]", "scan for leaks at exit, however large the heap; or never" },
	{ KEY_SCAN, "scan", "PID", "scan a traced process for leaks now" },
	{ KEY_FAIL_IF, "fail-if", "CHECK", "exit 3 if, say, 'peak>100M' holds for the run" },
	{ KEY_DIFF, "diff", "BASE", "check the change since this recording" },
	{ KEY_SUPPRESSIONS, "suppressions", "FILE", "leave these leaks out of the checks" },
	{ 'r', "raw", NULL, "leave frames unnamed (default file out.raw.zst)" },
	{ 'q', "quiet", NULL, "print only what goes wrong" },
	{ 'a', "analyze", NULL, "run heaptrace-analyze with the remaining arguments" },
	{ 'i', "interpret", NULL, "name the frames of NAME.raw.zst, and write NAME.zst" },
	{ 'h', "help", NULL, "print this help" },
	{ 'v', "version", NULL, "print the version" },
	{ 'o', "output-file", "FILE", NULL },
	{ 'd', "debug", NULL, NULL },
	{ KEY_ASAN, "asan", NULL, NULL },
	{ KEY_NO_EFFECT, "record-only", NULL, NULL },
	{ KEY_NO_EFFECT, "use-inject", NULL, NULL },
};

enum {
	HELP_COLUMN = 19
};

#define USAGE_ERROR(...) (ht_say(__VA_ARGS__), exit(HT_EXIT_USAGE))

static int argument_need(const struct launcher_option *option)
{
	if (!option->argument)
		return no_argument;
	return *option->argument == '[' ? optional_argument : required_argument;
}

static void print_help(FILE *out)
{
	fputs("usage: heaptrace [OPTIONS] [--] PROGRAM [ARGUMENTS]\n"
	      "       heaptrace [OPTIONS] -p PID [--duration TIME]\n"
	      "       heaptrace --scan PID\n"
	      "       heaptrace --analyze [FILE] [ANALYZER OPTIONS]\n"
	      "       heaptrace --interpret FILE [ANALYZER OPTIONS]\n\n"
	      "Runs PROGRAM and records its heap allocations, for heaptrace-analyze.\n\n",
	      out);
	for (const struct launcher_option *option = table; option < table + HT_COUNT(table);
	     option++) {
		if (!option->help)
			continue;
		char letter[4] = "", form[32];
		if (option->key <= UCHAR_MAX)
			snprintf(letter, sizeof(letter), "-%c,", option->key);
		snprintf(form, sizeof(form), "--%s%s%s", option->name,
			 argument_need(option) == required_argument ? " " : "",
			 option->argument ? option->argument : "");
		if (strlen(form) > HELP_COLUMN)
			fprintf(out, "  %3s %s\n      %*s %s\n", letter, form, HELP_COLUMN, "",
				option->help);
		else
			fprintf(out, "  %3s %-*s %s\n", letter, HELP_COLUMN, form, option->help);
	}
	fputs("\nSee heaptrace(1), and libheaptrace(7) for settings in the environment.\n", out);
}

static _Noreturn void exit_after_output(void)
{
	if (fflush(stdout) == 0)
		exit(EXIT_SUCCESS);
	ht_say("cannot write to standard output: %s", strerror(errno));
	exit(EXIT_FAILURE);
}

static void set(const char *variable, const char *value)
{
	if (setenv(variable, value, true) == 0)
		return;
	ht_say("cannot set %s: %s", variable, strerror(errno));
	exit(EXIT_FAILURE);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);
	return value && *value;
}

static void set_sample(const char *text)
{
	uint64_t size;
	if (!ht_parse_sample_size(text, &size) || size == 0)
		USAGE_ERROR("--sample needs a size from 1 to 1024G, such as 512K, and not '%s'",
			    text);
	char bytes[24];
	snprintf(bytes, sizeof(bytes), "%" PRIu64, size);
	set("HEAPTRACE_SAMPLE", bytes);
}

static void set_leaks(const char *text)
{
	enum ht_leaks_setting setting;
	if (!ht_parse_leaks_setting(text, &setting))
		USAGE_ERROR("--leaks can be yes, no or auto, and not '%s'", text);
	set(HT_LEAKS_VARIABLE, text);
}

static pid_t parse_pid(const char *option, const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || pid <= 0 || pid > INT_MAX)
		USAGE_ERROR("%s needs one process id, and not '%s'", option, text);
	return (pid_t)pid;
}

static uint64_t parse_duration(const char *text)
{
	const int64_t limit_ms = 1000000000000000;
	int64_t ms;
	if (ht_parse_duration(text, HT_DURATION_ANY_NUMBER, &ms) && ms >= 1 && ms < limit_ms)
		return (uint64_t)ms;
	USAGE_ERROR("--duration needs a time such as 500ms, 30s, 5m or 1h, and not '%s'", text);
}

static void check_attach(const struct ht_launcher_options *options, unsigned starting_options)
{
	if (options->duration_ms && !options->pid)
		USAGE_ERROR("--duration is for attaching; add -p PID");
	if (options->pid && (options->action != HT_ACTION_ATTACH || *options->operands))
		USAGE_ERROR("-p attaches to a running process, so nothing else can be run");
	if (options->pid && starting_options)
		USAGE_ERROR("--follow-children, --paused and --signal cannot be used with -p");
}

static void add_check(struct ht_launcher_options *options, const char *name)
{
	char *word;
	if (asprintf(&word, "--%s=%s", name, optarg) >= 0 && ht_array_push(&options->checks, word))
		return;
	ht_say("%s", ht_no_memory.message);
	exit(EXIT_FAILURE);
}

static _Noreturn void explain_debug(void)
{
	char *shim = NULL;
	ht_error_destroy(ht_find_shim(&shim));
	USAGE_ERROR("in place of --debug, run: gdb -ex 'set exec-wrapper env LD_PRELOAD=%s' "
		    "--args PROGRAM",
		    shim ? shim : "libheaptrace.so");
}

static void apply(struct ht_launcher_options *options, int key, const char *word)
{
	switch (key) {
	case 'o':
		if (!*optarg)
			USAGE_ERROR("--output needs a file name");
		set("HEAPTRACE_OUTPUT", optarg);
		break;
	case KEY_FOLLOW:
		if (optarg && (!*optarg || strchr(optarg, '/')))
			USAGE_ERROR("--follow-children= needs a program's name without its "
				    "directory, such "
				    "as 'cc1*' or 'as,ld'");
		set("HEAPTRACE_FOLLOW", "1");
		if (optarg)
			set(HT_FOLLOW_NAMES_VARIABLE, optarg);
		break;
	case KEY_SAMPLE:
		set_sample(optarg);
		break;
	case KEY_ROTATE:
		if (!ht_parse_part_limit(optarg, &(struct ht_part_limit){ 0 }))
			USAGE_ERROR("--rotate needs " HT_ROTATE_FORMS ", and not '%s'", optarg);
		set(HT_ROTATE_VARIABLE, optarg);
		break;
	case KEY_KEEP:
		if (!ht_parse_kept_parts(optarg, &(uint64_t){ 0 }))
			USAGE_ERROR("--keep needs " HT_KEEP_FORMS ", and not '%s'", optarg);
		set(HT_KEEP_VARIABLE, optarg);
		break;
	case 'p':
		options->action = HT_ACTION_ATTACH;
		options->pid = parse_pid("--pid", optarg);
		break;
	case KEY_LIVE:
		options->is_live = true;
		break;
	case KEY_LEAKS:
		set_leaks(optarg ? optarg : "1");
		break;
	case KEY_SCAN:
		options->action = HT_ACTION_SCAN;
		options->pid = parse_pid("--scan", optarg);
		break;
	case KEY_DURATION:
		options->duration_ms = parse_duration(optarg);
		break;
	case KEY_PAUSED:
		set("HEAPTRACE_START", "paused");
		break;
	case KEY_SIGNAL:
		if (!ht_parse_toggle_signal(optarg))
			USAGE_ERROR("--signal needs " HT_TOGGLE_SIGNAL_FORMS ", and not '%s'",
				    optarg);
		set("HEAPTRACE_SIGNAL", optarg);
		break;
	case KEY_FAIL_IF:
		options->has_fail_if = true;
		/* A heap that outgrows the default limit must not break the check. */
		if (strstr(optarg, "unreachable") && !is_set(HT_LEAKS_VARIABLE))
			set_leaks("1");
		add_check(options, "fail-if");
		break;
	case KEY_DIFF:
	case KEY_SUPPRESSIONS:
		if (access(optarg, R_OK) != 0)
			USAGE_ERROR("cannot read %s: %s", optarg, strerror(errno));
		add_check(options, key == KEY_DIFF ? "diff" : "suppressions");
		break;
	case 'r':
		set("HEAPTRACE_RAW", "1");
		if (!is_set("HEAPTRACE_OUTPUT") && !is_set("DUMP_HEAPTRACK_OUTPUT"))
			set("HEAPTRACE_OUTPUT", "out.raw.zst");
		break;
	case 'q':
		set("HEAPTRACE_QUIET", "1");
		break;
	case 'a':
		options->action = HT_ACTION_ANALYZE;
		break;
	case 'i':
		options->action = HT_ACTION_INTERPRET;
		break;
	case 'h':
		print_help(stdout);
		exit_after_output();
	case 'v':
		puts(PACKAGE_STRING);
		exit_after_output();
	case 'd':
		explain_debug();
	case KEY_ASAN:
		USAGE_ERROR(
			"in place of --asan, trace a build without -fsanitize: AddressSanitizer "
			"replaces malloc");
	case KEY_NO_EFFECT:
		break;
	case ':':
		USAGE_ERROR("%s needs an argument; see heaptrace --help", word);
	default:
		USAGE_ERROR("unknown option %s; see heaptrace --help", word);
	}
}

struct ht_launcher_options ht_launcher_options_parse(int argc, char **argv)
{
	struct option names[HT_COUNT(table) + 1] = { 0 };
	char letters[2 * HT_COUNT(table) + 3] = "+:";
	for (size_t i = 0, end = strlen(letters); i < HT_COUNT(table); i++) {
		names[i] = (struct option){ table[i].name, argument_need(&table[i]), NULL,
					    table[i].key };
		if (table[i].key > UCHAR_MAX)
			continue;
		letters[end++] = (char)table[i].key;
		if (table[i].argument)
			letters[end++] = ':';
	}

	/* What follows --analyze or --interpret is the analyzer's. */
	struct ht_launcher_options options = { .action = HT_ACTION_TRACE };
	unsigned starting_options = 0, other_options = 0;
	while (options.action != HT_ACTION_ANALYZE && options.action != HT_ACTION_INTERPRET) {
		const char *word = argv[optind];
		int key = getopt_long(argc, argv, letters, names, NULL);
		if (key < 0)
			break;
		apply(&options, key, word);
		starting_options += key == KEY_FOLLOW || key == KEY_PAUSED || key == KEY_SIGNAL;
		other_options += key != KEY_SCAN && key != 'q';
	}
	options.operands = argv + optind;
	options.quiet = is_set("HEAPTRACE_QUIET") && strcmp(getenv("HEAPTRACE_QUIET"), "0") != 0;

	if (options.action == HT_ACTION_SCAN && (*options.operands || other_options))
		USAGE_ERROR("--scan takes only a process id and -q; to scan a program at its exit, "
			    "run heaptrace --leaks PROGRAM");
	if (options.action != HT_ACTION_SCAN)
		check_attach(&options, starting_options);
	if (is_set(HT_KEEP_VARIABLE) && !is_set(HT_ROTATE_VARIABLE) &&
	    (options.action == HT_ACTION_TRACE || options.action == HT_ACTION_ATTACH))
		USAGE_ERROR(
			"--keep is for rotated recordings; add --rotate, with a time or a size");
	if (options.has_fail_if && is_set(HT_KEEP_VARIABLE))
		USAGE_ERROR("--fail-if checks the whole run, so no part may be deleted; leave out "
			    "--keep");
	if (options.checks.count && !options.has_fail_if)
		USAGE_ERROR("--diff and --suppressions are for checks; add --fail-if, or give them "
			    "to heaptrace-analyze");
	if (options.checks.count && options.action != HT_ACTION_TRACE &&
	    options.action != HT_ACTION_ATTACH)
		USAGE_ERROR("put --fail-if after --analyze or --interpret");
	if (options.is_live && options.action != HT_ACTION_TRACE &&
	    options.action != HT_ACTION_ATTACH)
		USAGE_ERROR("put --live after --analyze");
	if (options.action == HT_ACTION_INTERPRET && (optind == argc || argv[optind][0] == '-'))
		USAGE_ERROR("--interpret needs a recording first, such as out.raw.zst");
	if (options.action == HT_ACTION_TRACE && optind == argc) {
		print_help(stderr);
		exit(HT_EXIT_USAGE);
	}
	return options;
}
