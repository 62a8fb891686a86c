#include "preload/launcher/base/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/compiler.h"
#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/say.h"

static _Noreturn void become_analyzer(char *const words[])
{
	/* Its report is not wanted, and it must not be traced. */
	int null = open("/dev/null", O_RDWR);
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	unsetenv("LD_PRELOAD");
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execv(words[0], words);
	ht_say("cannot run %s: %s", words[0], strerror(errno));
	_exit(EXIT_FAILURE);
}

static int wait_for_analyzer(char *const words[])
{
	/* If SIGCHLD is ignored, the status is lost. The program must still inherit that. */
	struct sigaction inherited;
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited);
	pid_t child = fork();
	if (child == 0)
		become_analyzer(words);
	int status = 0;
	bool has_exited = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child &&
			  WIFEXITED(status);
	sigaction(SIGCHLD, &inherited, NULL);
	if (!has_exited)
		ht_say("--fail-if: heaptrace-analyze could not start, or was killed");
	return has_exited ? WEXITSTATUS(status) : EXIT_FAILURE;
}

/* `more` ends with NULL. */
static int run_analyzer(const struct ht_checks *checks, const char *const more[])
{
	HT_AUTO_FREE char *analyzer = NULL;
	struct ht_error *error = ht_find_analyzer(&analyzer);
	HT_ARRAY(char *) words = { 0 };
	bool built = !error && ht_array_push(&words, analyzer);
	for (size_t i = 0; built && i < checks->count; i++)
		built = ht_array_push(&words, checks->items[i]);
	for (; built && *more; more++)
		built = ht_array_push(&words, (char *)*more);
	built = built && ht_array_push(&words, NULL);
	if (!built)
		ht_say("--fail-if: %s", (error ? error : &ht_no_memory)->message);
	int status = built ? wait_for_analyzer(words.items) : EXIT_FAILURE;
	ht_error_destroy(error);
	free(words.items);
	return status;
}

int ht_checks_try(const struct ht_checks *checks)
{
	return checks->count ? run_analyzer(checks, (const char *[]){ "--version", NULL }) : 0;
}

static bool is_own_base(const struct ht_checks *checks, const char *path)
{
	static const char option[] = "--diff=";
	struct stat own, base;
	for (size_t i = 0; i < checks->count; i++)
		if (!strncmp(checks->items[i], option, strlen(option)) && !stat(path, &own) &&
		    !stat(checks->items[i] + strlen(option), &base) && own.st_dev == base.st_dev &&
		    own.st_ino == base.st_ino)
			return true;
	return false;
}

/* Why the figures would not be those of the whole program, or NULL. */
static const char *find_flaw(const struct ht_recording *program)
{
	if (!program || program->successor || program->latest.ended_by_exec)
		return "the program was not recorded";
	if (program->failure || !ht_recording_has_totals(program))
		return "the recording is cut short";
	if (!program->latest.inode)
		return "the recording is not a file; name one with -o";
	if (!ht_recording_is_in_place(program))
		return "the recording has been moved; give runs that overlap their own names, as "
		       "with -o out.%p.zst";
	return NULL;
}

int ht_checks_run(const struct ht_checks *checks, const struct ht_recordings *recordings)
{
	if (!checks->count)
		return 0;
	const struct ht_recording *program = NULL;
	for (size_t i = 0; i < recordings->all.count; i++)
		if (recordings->all.items[i].has_file && !recordings->all.items[i].is_child)
			program = &recordings->all.items[i];
	const char *flaw = find_flaw(program);
	if (!flaw && is_own_base(checks, program->latest.text))
		flaw = "this run has replaced the base of --diff; record to another name with -o";
	int status = EXIT_FAILURE;
	if (!flaw) {
		const char *others = program->latest.is_following ? "--with-children"
				     : program->latest.is_rotated ? "--all-parts"
								  : NULL;
		status = run_analyzer(checks,
				      (const char *[]){ "--top=0", "--file", program->latest.text,
							others, NULL });
		flaw = find_flaw(program); /* Another run may have taken the name meanwhile. */
	}
	if (flaw)
		ht_say("--fail-if cannot be checked: %s", flaw);
	return flaw ? EXIT_FAILURE : status;
}
