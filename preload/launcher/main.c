/* heaptrace: runs a program with the shim preloaded, or attaches to one, and prints a summary. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "common/base/text.h"
#include "preload/launcher/attach/attach.h"
#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/obstacle.h"
#include "preload/launcher/base/recordings.h"
#include "preload/launcher/base/sandbox.h"
#include "preload/launcher/base/say.h"
#include "preload/launcher/base/summary.h"
#include "preload/launcher/child.h"
#include "preload/launcher/options.h"
#include "preload/launcher/scan.h"

enum {
	EXIT_CANNOT_RUN = 126, /* As in the shell. */
	EXIT_NOT_FOUND = 127,
};

static void exit_on(struct ht_error *error)
{
	if (!error)
		return;
	ht_say("%s", error->message);
	exit(EXIT_FAILURE);
}

/*
 * Fills any closed descriptor among 0, 1 and 2, so that none of our files gets that number. The
 * fillers are close-on-exec, so the program still finds them closed.
 */
static void occupy_standard_descriptors(void)
{
	int fd;
	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

static struct ht_error *set_variable(const char *name, struct ht_text *value)
{
	bool done = !value->failed && setenv(name, value->bytes, true) == 0;
	ht_text_deinit(value);
	return done ? NULL : &ht_no_memory;
}

/* The loader splits LD_PRELOAD at spaces, so such a directory has to go on the search path. */
static struct ht_error *search_directory_of(const char *shim)
{
	const char *others = getenv("LD_LIBRARY_PATH");
	struct ht_text list = { 0 };
	if (others && *others)
		ht_text_printf(&list, "%s:", others);
	ht_text_append(&list, shim, (size_t)(strrchr(shim, '/') - shim));
	return set_variable("LD_LIBRARY_PATH", &list);
}

/* Puts the shim first in LD_PRELOAD, and drops any other copy of it from the list. */
static struct ht_error *preload(const char *shim)
{
	if (strchr(shim, ':'))
		return ht_error_create(
			"the loader cannot preload %s: move heaptrace to a directory "
			"with no colon in its name",
			shim);
	if (strchr(shim, ' ')) {
		struct ht_error *error = search_directory_of(shim);
		if (error)
			return error;
		shim = basename(shim);
	}
	const char *inherited = getenv("LD_PRELOAD");
	HT_AUTO_FREE char *others = strdup(inherited ? inherited : "");
	if (!others)
		return &ht_no_memory;
	struct ht_text list = { 0 };
	ht_text_printf(&list, "%s", shim);
	char *rest = others;
	for (const char *library; (library = strsep(&rest, ": "));)
		if (*library && strcmp(basename(library), basename(shim)) != 0)
			ht_text_printf(&list, ":%s", library);
	return set_variable("LD_PRELOAD", &list);
}

static _Noreturn void fail_to_run(char **command)
{
	int cause = errno;
	HT_AUTO_FREE char *path = ht_find_in_path(command[0]);
	ht_say("cannot run %s: %s", command[0],
	       cause == ENOENT && path && access(path, X_OK) == 0
		       ? "the interpreter or loader that it names is missing"
		       : strerror(cause));
	exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int run(char **command, struct ht_viewer *viewer)
{
	int wait_status = ht_child_run(command, viewer), cause = errno;
	ht_viewer_stop(viewer);
	errno = cause;
	if (wait_status < 0)
		fail_to_run(command);
	return wait_status;
}

/* The program takes the launcher's place if a seccomp filter would kill that. */
static void make_way_in_sandbox(const struct ht_launcher_options *options)
{
	char **command = options->operands;
	enum ht_sandbox_scope scope = ht_examine_sandbox(command[0]);
	if (scope == HT_SANDBOX_ALLOWS_ALL)
		return;
	if (options->checks.count)
		exit_on(ht_error_create("--fail-if cannot be checked in this sandbox; leave it "
					"out, and give it to heaptrace-analyze after the run"));
	if (options->is_live)
		exit_on(ht_error_create("--live cannot be used in this sandbox; leave it out, and "
					"run heaptrace-analyze --live beside the program"));
	if (scope == HT_SANDBOX_ALLOWS_TRACING) {
		HT_AUTO_FREE char *shim = NULL;
		exit_on(ht_find_shim(&shim));
		exit_on(preload(shim));
		unsetenv("HEAPTRACE_RUN");
	}
	execvp(command[0], command);
	fail_to_run(command);
}

static struct ht_recordings recordings;

static void unlink_journal(void)
{
	ht_journal_files_unlink(&recordings.journal);
}

static void try_checks(const struct ht_checks *checks)
{
	int status = ht_checks_try(checks);
	if (status)
		exit(status);
}

/* The program's own failure comes first, and its figures are then of little use. */
static int after_checks(int wait_status, const struct ht_checks *checks)
{
	return wait_status ? wait_status : W_EXITCODE(ht_checks_run(checks, &recordings), 0);
}

static int trace(const struct ht_launcher_options *options)
{
	static struct ht_viewer viewer;
	make_way_in_sandbox(options);
	try_checks(&options->checks);
	struct ht_error *obstacle = ht_find_obstacle(options->operands[0]);
	if (obstacle) {
		ht_say("%s", obstacle->message);
		ht_error_destroy(obstacle);
		return after_checks(run(options->operands, &viewer), &options->checks);
	}

	HT_AUTO_FREE char *shim = NULL;
	exit_on(ht_find_shim(&shim));
	exit_on(preload(shim));
	exit_on(ht_recordings_init(&recordings, false));
	atexit(unlink_journal);
	unsetenv("HEAPTRACE_RUN"); /* This is a new run, even inside a traced shell. */

	if (options->is_live)
		exit_on(ht_viewer_start(&viewer, &recordings, true));
	int wait_status = run(options->operands, &viewer);
	if (WIFSIGNALED(wait_status) && !options->quiet)
		ht_say("the program was ended by signal %d (%s)", WTERMSIG(wait_status),
		       strsignal(WTERMSIG(wait_status)));
	struct ht_error *error = ht_recordings_collect(&recordings);
	if (error)
		ht_say("cannot sum the run up: %s", error->message);
	else
		ht_summary_print(&recordings, options->quiet);
	ht_error_destroy(error);
	wait_status = after_checks(wait_status, &options->checks);
	ht_recordings_deinit(&recordings);
	return wait_status;
}

static bool cut_suffix(const char *text, size_t *length, const char *suffix)
{
	size_t cut = strlen(suffix);
	if (*length < cut || memcmp(text + *length - cut, suffix, cut) != 0)
		return false;
	*length -= cut;
	return true;
}

/* NAME.raw.zst becomes NAME.zst; any other NAME.zst becomes NAME.named.zst. */
static char *interpreted_name(const char *raw)
{
	size_t length = strlen(raw);
	if (!cut_suffix(raw, &length, ".zst"))
		cut_suffix(raw, &length, ".gz");
	const char *suffix = cut_suffix(raw, &length, ".raw") ? ".zst" : ".named.zst";
	char *name;
	if (asprintf(&name, "%.*s%s", (int)length, raw, suffix) < 0)
		exit_on(&ht_no_memory);
	return name;
}

static _Noreturn void exec_analyzer(const struct ht_launcher_options *options)
{
	static char output_flag[] = "-o";
	char *analyzer = NULL;
	exit_on(ht_find_analyzer(&analyzer));
	HT_ARRAY(char *) words = { 0 };
	bool built = ht_array_push(&words, analyzer);
	if (options->action == HT_ACTION_INTERPRET) {
		char *output = interpreted_name(options->operands[0]);
		built = built && ht_array_push(&words, output_flag) &&
			ht_array_push(&words, output);
	}
	for (char **operand = options->operands; built && *operand; operand++)
		built = ht_array_push(&words, *operand);
	if (built && ht_array_push(&words, NULL))
		execv(analyzer, words.items);
	ht_say("cannot run %s: %s", analyzer, strerror(errno));
	exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();
	struct ht_launcher_options options = ht_launcher_options_parse(argc, argv);
	if (options.action == HT_ACTION_ATTACH) {
		int status = EXIT_SUCCESS;
		try_checks(&options.checks);
		exit_on(ht_attach(&(struct ht_attach_options){ options.pid, options.duration_ms,
							       options.quiet, options.is_live,
							       &options.checks },
				  &status));
		return status;
	}
	if (options.action == HT_ACTION_SCAN) {
		exit_on(ht_scan_process(options.pid, options.quiet));
		return EXIT_SUCCESS;
	}
	if (options.action != HT_ACTION_TRACE)
		exec_analyzer(&options);
	ht_exit_like(trace(&options));
}
