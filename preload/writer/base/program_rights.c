#include "preload/writer/base/program_rights.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include "common/base/seccomp_probe.h"
#include "preload/writer/base/failure.h"

static const struct ht_traced_process *program; /* NULL if we have no privilege to misuse. */
static struct ht_rights own;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Guards the rest. */
static struct ht_rights latest;

void ht_program_rights_init(const struct ht_traced_process *process)
{
	if (!ht_rights_read_own(&own) || !own.capabilities)
		return;
	ht_check_memory(ht_rights_copy(&own, &latest));
	program = process;
}

/* A user who attaches with CAP_SYS_PTRACE alone cannot take other ids, and has no need to. */
static void keep_what_we_cannot_change(struct ht_rights *rights)
{
	if (own.capabilities & (1u << CAP_SETUID | 1u << CAP_SETGID))
		return;
	uint64_t capabilities = rights->capabilities;
	ht_check_memory(ht_rights_copy(&own, rights));
	rights->capabilities = capabilities;
}

const struct ht_rights *ht_program_rights(struct ht_rights *buffer)
{
	if (!program)
		return NULL;
	pthread_mutex_lock(&mutex);
	/* After an exec, /proc describes the next program, which may be setuid. */
	if (ht_rights_read(program->proc_fd, buffer) && !ht_traced_process_is_gone(program)) {
		keep_what_we_cannot_change(buffer);
		ht_check_memory(ht_rights_copy(buffer, &latest));
	}
	ht_check_memory(ht_rights_copy(&latest, buffer));
	pthread_mutex_unlock(&mutex);
	return ht_rights_equal(buffer, &own) ? NULL : buffer;
}

/* Merely opening a device or a FIFO has effects, and the files in /proc claim to be empty. */
static int open_regular_file(int directory, const char *path)
{
	struct stat status;
	if (fstatat(directory, path, &status, 0) != 0 || !S_ISREG(status.st_mode) ||
	    !status.st_size)
		return -1;
	return openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool try_borrowing(void)
{
	return ht_rights_borrow(&own);
}

static bool can_borrow;

static void find_whether_we_can_borrow(void)
{
	can_borrow = ht_seccomp_allows(try_borrowing);
}

int ht_open_with_rights(const struct ht_rights *rights, int directory, const char *path)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (!rights)
		return open_regular_file(directory, path);
	pthread_once(&once, find_whether_we_can_borrow);
	if (!can_borrow)
		return -1;
	int fd = ht_rights_borrow(rights) ? open_regular_file(directory, path) : -1;
	/* If this fails we have fewer rights than before, which costs only figures from /proc. */
	ht_rights_borrow(&own);
	return fd;
}
