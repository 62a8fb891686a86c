#include "preload/launcher/base/viewer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/say.h"

#define LOG_SUFFIX ".log"

enum {
	POLL_US = 10000,
	PATIENT_POLLS = 200
};

static struct ht_error *create_log(struct ht_viewer *viewer)
{
	const char *directory = getenv("TMPDIR");
	directory = directory && *directory ? directory : P_tmpdir;
	snprintf(viewer->log_path, sizeof(viewer->log_path), "%s/heaptrace-XXXXXX" LOG_SUFFIX,
		 directory);
	viewer->log_fd = mkostemps(viewer->log_path, strlen(LOG_SUFFIX), O_APPEND | O_CLOEXEC);
	if (viewer->log_fd < 0)
		return ht_error_create(
			"--live cannot keep the program's output in %s: %s (set TMPDIR)", directory,
			strerror(errno));
	/* The shim's word on where it records is not the program's output. */
	return setenv("HEAPTRACE_QUIET", "1", true) == 0 ? NULL : &ht_no_memory;
}

/* If the shim does not even start a writer, only the program's output says why. */
static char *await_path(const struct ht_viewer *viewer, struct ht_recordings *recordings)
{
	for (unsigned polls = 0;; usleep(POLL_US)) {
		ht_error_destroy(ht_recordings_read(recordings));
		for (size_t i = 0; i < recordings->all.count; i++) {
			struct ht_recording *recording = &recordings->all.items[i];
			if (recording->has_file)
				return recording->latest.text;
			if (recording->failure) {
				ht_say("there is nothing to show: %s", recording->failure);
				_exit(EXIT_FAILURE);
			}
		}
		if (++polls == PATIENT_POLLS && *viewer->log_path)
			ht_say("no recording has begun; look for the reason in %s",
			       viewer->log_path);
	}
}

static _Noreturn void become_viewer(const struct ht_viewer *viewer, char *analyzer,
				    struct ht_recordings *recordings, pid_t launcher)
{
	signal(SIGTERM, SIG_DFL);
	signal(SIGUSR1, SIG_IGN); /* These are sent to our group for the program's sake. */
	signal(SIGUSR2, SIG_IGN);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != launcher)
		_exit(EXIT_FAILURE);
	/* A pipe that the program closes must not stay open here. */
	if (!isatty(STDOUT_FILENO))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	dup2(STDOUT_FILENO, STDIN_FILENO);
	close_range(STDERR_FILENO + 1, ~0u, CLOSE_RANGE_CLOEXEC);
	unsetenv("LD_PRELOAD");
	execl(analyzer, analyzer, "--live", "--file", await_path(viewer, recordings), NULL);
	ht_say("cannot run %s: %s", analyzer, strerror(errno));
	_exit(EXIT_FAILURE);
}

struct ht_error *ht_viewer_start(struct ht_viewer *viewer, struct ht_recordings *recordings,
				 bool has_program)
{
	HT_AUTO_FREE char *analyzer = NULL;
	struct ht_error *error = ht_find_analyzer(&analyzer);
	if (!error && has_program && (isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)))
		error = create_log(viewer);
	if (error)
		return error;
	pid_t launcher = getpid(), child = fork();
	if (child == 0)
		become_viewer(viewer, analyzer, recordings, launcher);
	if (child < 0)
		return ht_error_from_errno(errno, "cannot start the view");
	viewer->pid = child;
	return NULL;
}

void ht_viewer_divert_program(const struct ht_viewer *viewer)
{
	if (!*viewer->log_path)
		return;
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(viewer->log_fd, fd);
}

void ht_viewer_note_reaped(struct ht_viewer *viewer, pid_t pid, bool is_program_ending)
{
	if (pid != viewer->pid)
		return;
	viewer->pid = 0;
	if (*viewer->log_path && !is_program_ending)
		ht_say("the program runs on, with its output in %s; Ctrl-C ends it",
		       viewer->log_path);
}

bool ht_viewer_has_ended(struct ht_viewer *viewer)
{
	if (!viewer->pid || waitpid(viewer->pid, NULL, WNOHANG) == 0)
		return false;
	viewer->pid = 0;
	return true;
}

void ht_viewer_stop(struct ht_viewer *viewer)
{
	if (viewer->pid && kill(viewer->pid, SIGTERM) == 0)
		TEMP_FAILURE_RETRY(waitpid(viewer->pid, NULL, 0));
	viewer->pid = 0;
	struct stat log;
	if (*viewer->log_path && fstat(viewer->log_fd, &log) == 0 && log.st_size)
		ht_say("the program's output is in %s", viewer->log_path);
	else if (*viewer->log_path)
		unlink(viewer->log_path);
}
