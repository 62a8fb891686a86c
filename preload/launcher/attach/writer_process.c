#include "preload/launcher/attach/writer_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "preload/launcher/base/installation.h"
#include "preload/protocol/protocol.h"

/*
 * Opens a descriptor of the target's. Only a memory file supports seals, so the check keeps a
 * hostile target from making our writer write to any other file.
 */
static int open_memory_file(const struct ht_target *target, pid_t tid, int theirs)
{
	char name[32];
	snprintf(name, sizeof(name), "fd/%d", theirs);
	int fd = ht_target_open(target, tid, name, O_RDWR | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fcntl(fd, F_GET_SEALS) == 0)
		return fd;
	close(fd);
	errno = EBADF;
	return -1;
}

static int spawn(char *path, const int fds[static HT_FD_COUNT], pid_t *pid)
{
	static char flag[] = HT_WRITER_ATTACHED_FLAG, marker[] = HT_RUN_MARKER_OFF;
	char numbers[HT_FD_COUNT][16], *arguments[HT_FD_COUNT + 3] = { path };
	for (int i = 0; i < HT_FD_COUNT; i++) {
		if (fds[i] < 0 || fcntl(fds[i], F_SETFD, 0) != 0)
			return errno;
		snprintf(numbers[i], sizeof(numbers[i]), "%d", fds[i]);
		arguments[i + 1] = numbers[i];
	}
	arguments[HT_FD_COUNT + 1] = flag;
	if (putenv(marker) != 0)
		return errno;

	sigset_t everything;
	sigfillset(&everything);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &everything);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	int errnum = posix_spawn(pid, path, NULL, &attributes, arguments, environ);
	posix_spawnattr_destroy(&attributes);
	return errnum;
}

struct ht_error *ht_writer_process_start(struct ht_writer_process *writer,
					 const struct ht_target *target, pid_t tid, int shared_fd,
					 int lifeline_fd)
{
	HT_AUTO_FREE char *path = NULL;
	struct ht_error *error = ht_find_writer(&path);
	if (error)
		return error;
	int ready[2], fds[HT_FD_COUNT];
	if (pipe2(ready, O_CLOEXEC) != 0)
		return ht_error_from_errno(errno, "cannot create a pipe");
	fds[HT_FD_READY] = ready[1];
	fds[HT_FD_PROC] = tid == target->pid
				  ? dup(target->directory)
				  : ht_target_open(target, tid, ".", O_RDONLY | O_DIRECTORY);
	fds[HT_FD_SHARED] = open_memory_file(target, tid, shared_fd);
	fds[HT_FD_LIFELINE] = open_memory_file(target, tid, lifeline_fd);

	int errnum = spawn(path, fds, &writer->pid);
	for (int i = 0; i < HT_FD_COUNT; i++)
		ht_close_at(&fds[i]);
	/* If the writer ends without a word, the shim reports the cause. */
	if (!errnum && (read(ready[0], &errnum, sizeof(errnum)) <= 0 || errnum))
		ht_writer_process_wait(writer);
	close(ready[0]);
	return errnum ? ht_error_from_errno(errnum, "cannot start %s", path) : NULL;
}

bool ht_writer_process_has_ended(struct ht_writer_process *writer)
{
	if (writer->pid && waitpid(writer->pid, NULL, WNOHANG) != 0)
		writer->pid = 0;
	return !writer->pid;
}

void ht_writer_process_terminate(const struct ht_writer_process *writer)
{
	if (writer->pid)
		kill(writer->pid, SIGTERM);
}

void ht_writer_process_wait(struct ht_writer_process *writer)
{
	while (writer->pid && waitpid(writer->pid, NULL, 0) < 0 && errno == EINTR)
		continue;
	writer->pid = 0;
}
