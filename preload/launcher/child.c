#include "preload/launcher/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/compiler.h"

/* What the launcher inherited and changes for itself; the program gets the originals. */
struct inherited_signals {
	sigset_t mask;
	struct sigaction on_child;
};

static const struct timespec no_wait;

static sigset_t set_of(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

/*
 * A signal that is sent to the process group reaches the program directly, so we must not forward
 * it, but siginfo does not say where a signal was sent. The witness is an idle process in our group
 * with signals blocked, which we ask whether the same signal is pending for it. Linux signals a
 * group's newest members first, so the witness gets it before we do.
 *
 * Returns the socket to ask on, or -1. The witness exits when that is closed.
 */
static int start_witness(void)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return -1;
	if (fork() != 0) {
		close(ends[1]);
		return ends[0];
	}
	close(ends[0]);
	prctl(PR_SET_NAME, "signal-witness"); /* So that "pkill heaptrace" misses it. */
	for (int number; read(ends[1], &number, sizeof(number)) == sizeof(number);) {
		sigset_t set = set_of(number);
		bool seen = sigtimedwait(&set, NULL, &no_wait) == number;
		send(ends[1], &seen, sizeof(seen), MSG_NOSIGNAL);
	}
	_exit(0);
}

static bool was_sent_to_group(int witness, const siginfo_t *info)
{
	bool seen;
	if (send(witness, &info->si_signo, sizeof(info->si_signo), MSG_NOSIGNAL) > 0 &&
	    read(witness, &seen, sizeof(seen)) == sizeof(seen))
		return seen;
	/* With no witness, assume that only the terminal signals the whole group. */
	return info->si_code == SI_KERNEL;
}

static void forward_signal(pid_t child, int witness, const siginfo_t *info)
{
	if (was_sent_to_group(witness, info) && getpgid(child) == getpgrp())
		return;
	/* The program has signalled its parent, and must not get that back. */
	if (info->si_code <= 0 && info->si_pid == child)
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(child, info->si_signo, info->si_value);
	else
		kill(child, info->si_signo);
}

/* If exec fails, the child sends errno through a pipe that a successful exec closes. */
static pid_t start(char *const command[], const struct inherited_signals *inherited,
		   const struct ht_viewer *viewer)
{
	int failure[2];
	if (pipe2(failure, O_CLOEXEC) != 0)
		return -1;
	pid_t child = fork();
	if (child == 0) {
		sigaction(SIGCHLD, &inherited->on_child, NULL);
		sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
		ht_viewer_divert_program(viewer);
		execvp(command[0], command);
		_exit(write(failure[1], &errno, sizeof(errno)) < 0 ? 127 : 126);
	}
	int cause = errno;
	close(failure[1]);
	if (child > 0 && read(failure[0], &cause, sizeof(cause)) == sizeof(cause))
		child = -1;
	close(failure[0]);
	errno = cause;
	return child;
}

/*
 * Closes our copies of the descriptors that the program inherited, except stderr. Otherwise a pipe
 * or a lock would stay open after the program closes it. Our own files are close-on-exec, which
 * tells them apart.
 */
static void close_inherited_files(void)
{
	DIR *files = opendir("/proc/self/fd");
	if (!files)
		return;
	for (const struct dirent *entry; (entry = readdir(files));) {
		int fd = entry->d_name[0] == '.' ? STDERR_FILENO : atoi(entry->d_name);
		if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	closedir(files);
}

/* Reaps every child, since in a container the launcher may be PID 1. */
static bool has_ended(pid_t child, int *wait_status, struct ht_viewer *viewer, bool was_interrupted)
{
	for (pid_t ended; (ended = waitpid(-1, wait_status, WNOHANG)) > 0;) {
		if (ended == child)
			return true;
		ht_viewer_note_reaped(viewer, ended, was_interrupted);
	}
	return false;
}

int ht_child_run(char *const command[], struct ht_viewer *viewer)
{
	/* Job control acts on the whole group, and the launcher must stop with the program. */
	sigset_t handled;
	sigfillset(&handled);
	sigdelset(&handled, SIGTSTP);
	sigdelset(&handled, SIGTTIN);
	sigdelset(&handled, SIGTTOU);
	struct inherited_signals inherited;
	sigprocmask(SIG_BLOCK, &handled, &inherited.mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited.on_child);

	pid_t child = start(command, &inherited, viewer);
	if (child < 0)
		return -1;
	close_inherited_files();
	HT_AUTO_CLOSE int witness = start_witness();
	int wait_status;
	for (bool was_interrupted = false;
	     !has_ended(child, &wait_status, viewer, was_interrupted);) {
		siginfo_t info;
		int number = sigwaitinfo(&handled, &info);
		if (number > 0 && number != SIGCHLD)
			forward_signal(child, witness, &info);
		was_interrupted |= number == SIGINT;
	}

	/* The Ctrl-C that ended the program must not cut the summary off; the next one may. */
	while (sigtimedwait(&handled, NULL, &no_wait) > 0)
		continue;
	sigset_t interrupts = set_of(SIGINT);
	sigaddset(&interrupts, SIGQUIT);
	sigaddset(&interrupts, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &interrupts, NULL);
	return wait_status;
}

void ht_exit_like(int wait_status)
{
	if (WIFEXITED(wait_status))
		exit(WEXITSTATUS(wait_status));
	int number = WTERMSIG(wait_status);
	prctl(PR_SET_DUMPABLE, 0); /* Our core file would replace the program's. */
	signal(number, SIG_DFL);
	sigset_t set = set_of(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	exit(128 + number); /* PID 1 cannot signal itself. */
}
