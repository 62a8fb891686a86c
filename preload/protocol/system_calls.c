#include "preload/protocol/system_calls.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "common/base/compiler.h"

#define OWN_PID LONG_MIN
#define NO_FD (-1)
#define ROW(name, needs, key, ...)                              \
	{                                                       \
#name, needs, key, .sample.number = SYS_##name, \
				   .sample.arguments = {        \
					   __VA_ARGS__ }        \
	}
#define CALL(name, needs, ...) ROW(name, needs, 0, __VA_ARGS__)

/* 32-bit processors have other names for some calls. */
#ifdef SYS_mmap2
#undef SYS_mmap
#undef SYS_fcntl
#undef SYS_ftruncate
#undef SYS_geteuid
#undef SYS_getgid
#undef SYS_getuid
#undef SYS_lseek
#undef SYS_statfs
#define SYS_mmap SYS_mmap2
#define SYS_fcntl SYS_fcntl64
#define SYS_ftruncate SYS_ftruncate64
#define SYS_geteuid SYS_geteuid32
#define SYS_getgid SYS_getgid32
#define SYS_getuid SYS_getuid32
#define SYS_lseek SYS__llseek
#define SYS_statfs SYS_statfs64
#define SYS_newfstatat SYS_statx
#endif

enum {
	RECORDING = HT_NEED_RECORDING,
	LIBUNWIND = HT_NEED_LIBUNWIND,
	START = HT_NEED_START,
	WRITER = HT_NEED_WRITER,
	LAUNCHER = HT_NEED_LAUNCHER,
	OPTIONAL = 0,
	MAY_FAIL = HT_CALL_MAY_FAIL,
	OF_LOADER = HT_CALL_OF_LOADER,

	MASK_BYTES = 8,
	READ_WRITE = PROT_READ | PROT_WRITE
};

/*
 * A trial goes through the rows in order, and stops at the first that rules tracing out. So the
 * calls with which the shim says so come first.
 */
const struct ht_system_call ht_system_calls[] = {
	ROW(prctl, OPTIONAL, 1, PR_SET_DUMPABLE), /* Keeps the trial from dumping core. */
	CALL(write, LIBUNWIND | START | WRITER | LAUNCHER, STDERR_FILENO, 0, -1),
	CALL(writev, OPTIONAL, STDERR_FILENO, 0, -1),
	CALL(wait4, START | LAUNCHER, -1, 0, __WALL | WNOHANG),
	CALL(rt_sigprocmask, RECORDING, SIG_BLOCK, 0, 0, MASK_BYTES),
	CALL(rt_sigaction, WRITER | LAUNCHER, SIGCHLD, 0, 0, MASK_BYTES),
	CALL(rt_sigpending, OPTIONAL, 0, MASK_BYTES),
	CALL(rt_sigtimedwait, LAUNCHER, 0, 0, 0, MASK_BYTES),

	CALL(rt_sigprocmask, RECORDING, -1, 0, 0, MASK_BYTES), /* See ht_is_readable(). */
	ROW(futex, RECORDING, 2, 0, FUTEX_WAIT),
	ROW(futex, RECORDING, 2, 0, FUTEX_WAKE, INT_MAX),
	CALL(getpid, RECORDING, 0),
	CALL(gettid, RECORDING, 0),
	CALL(tgkill, RECORDING, OWN_PID, OWN_PID, 0),
	CALL(mmap, RECORDING | OF_LOADER, 0, 0, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, NO_FD),
	CALL(mremap, RECORDING, 1, 0, 0, MREMAP_MAYMOVE),

	CALL(memfd_create, START | LAUNCHER, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING),
	CALL(ftruncate, START, NO_FD),
	ROW(mmap, START, 4, 0, 0, READ_WRITE, MAP_SHARED, NO_FD),
	ROW(madvise, START, 3, 0, 0, MADV_DONTFORK),
	CALL(pipe2, LIBUNWIND | START | LAUNCHER, 0, O_CLOEXEC),
	/* The kernel refuses these flags together. */
	CALL(clone, START | LAUNCHER, CLONE_VFORK | CLONE_SIGHAND),
	CALL(execve, START, 0),
	CALL(fcntl, START | WRITER | LAUNCHER, NO_FD, F_SETFD),
	CALL(faccessat, START, AT_FDCWD),
	CALL(readlinkat, START | WRITER | MAY_FAIL, AT_FDCWD),
#ifdef SYS_readlink
	CALL(readlink, START | WRITER, 0),
	CALL(dup2, WRITER, NO_FD, NO_FD),
#else
	CALL(dup3, WRITER, NO_FD, NO_FD),
#endif
	CALL(openat, START | WRITER | OF_LOADER, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),
	CALL(read, LIBUNWIND | START | WRITER | OF_LOADER, NO_FD),
	CALL(close, START | WRITER | OF_LOADER, NO_FD),
	CALL(newfstatat, START | WRITER | LAUNCHER, NO_FD), /* Newer loaders use fstat. */
	CALL(prlimit64, START | WRITER | OF_LOADER, 0),
	CALL(munmap, WRITER | OF_LOADER, 0),
	CALL(mprotect, WRITER | OF_LOADER, 0, 0, READ_WRITE),
	CALL(brk, WRITER | OF_LOADER, 0),
	CALL(pread64, WRITER | OF_LOADER, NO_FD),

	CALL(clock_gettime, WRITER | MAY_FAIL, CLOCK_MONOTONIC),
	CALL(clock_nanosleep, WRITER | LAUNCHER | MAY_FAIL, CLOCK_MONOTONIC),
	CALL(clone3, WRITER | MAY_FAIL, 0),
	CALL(close_range, WRITER | MAY_FAIL, 1, 0),
	CALL(fchmod, WRITER | MAY_FAIL, NO_FD, 0600),
	CALL(flock, WRITER | MAY_FAIL, NO_FD),
	CALL(getcwd, WRITER | LAUNCHER | MAY_FAIL, 0),
	CALL(getdents64, WRITER | LAUNCHER | MAY_FAIL, NO_FD),
	CALL(geteuid, WRITER | MAY_FAIL, 0),
	CALL(getrandom, WRITER | MAY_FAIL, 0),
	CALL(getrusage, WRITER | MAY_FAIL, 0),
	CALL(lseek, WRITER, NO_FD),
	CALL(renameat2, WRITER | MAY_FAIL, AT_FDCWD, 0, AT_FDCWD),
	CALL(sched_getaffinity, WRITER | MAY_FAIL, 0),
	CALL(sysinfo, WRITER | MAY_FAIL, 0),
	CALL(uname, WRITER | MAY_FAIL, 0),
	ROW(prctl, WRITER | LAUNCHER | MAY_FAIL, 1, PR_GET_SECCOMP),

	CALL(mincore, LIBUNWIND | MAY_FAIL, 0),
	CALL(ppoll, OPTIONAL, 0, -1),
	ROW(membarrier, OPTIONAL, 1, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, -1),
	ROW(membarrier, OPTIONAL, 1, MEMBARRIER_CMD_PRIVATE_EXPEDITED, -1),
	CALL(mlock, OPTIONAL, 0),
	CALL(mlock2, OPTIONAL, 0),
	CALL(munlock, OPTIONAL, 0),
	CALL(munlockall, OPTIONAL, 0),
	CALL(getppid, OPTIONAL, 0),
	CALL(setsid, OPTIONAL, 0),
	CALL(kill, LAUNCHER | MAY_FAIL, OWN_PID, 0),
	CALL(process_vm_readv, OPTIONAL, OWN_PID),
	ROW(mremap, OPTIONAL, 4, 1, 0, 0, MREMAP_MAYMOVE | MREMAP_FIXED),
	ROW(madvise, OPTIONAL, 3, 0, 0, MADV_WIPEONFORK),
	ROW(madvise, OPTIONAL, 3, 0, 0, MADV_DONTNEED),
	ROW(mprotect, OPTIONAL, 3, 0, 0, READ_WRITE | PROT_EXEC),
	ROW(mprotect, OPTIONAL, 3, 0, 0, PROT_READ | PROT_EXEC),
	ROW(prctl, OPTIONAL, 1, PR_GET_NAME),
	ROW(prctl, OPTIONAL, 1, PR_SET_NAME),
	ROW(prctl, OPTIONAL, 1, PR_GET_CHILD_SUBREAPER),
	ROW(prctl, OPTIONAL, 1, PR_SET_PTRACER),

	CALL(getgid, LAUNCHER | MAY_FAIL, 0),
	CALL(getpgid, LAUNCHER | MAY_FAIL, 0),
	CALL(getuid, LAUNCHER | MAY_FAIL, 0),
	CALL(getxattr, LAUNCHER | MAY_FAIL, 0),
	CALL(sendto, LAUNCHER | MAY_FAIL, NO_FD),
	CALL(socketpair, LAUNCHER | MAY_FAIL, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
	CALL(statfs, LAUNCHER | MAY_FAIL, 0),
#ifdef SYS_mkdir
	CALL(chmod, LAUNCHER | MAY_FAIL, 0),
	CALL(mkdir, LAUNCHER | MAY_FAIL, 0),
	CALL(rmdir, LAUNCHER | MAY_FAIL, 0),
	CALL(rename, WRITER | MAY_FAIL, 0),
	CALL(unlink, WRITER | LAUNCHER | MAY_FAIL, 0),
#else
	CALL(fchmodat, LAUNCHER | MAY_FAIL, AT_FDCWD),
	CALL(mkdirat, LAUNCHER | MAY_FAIL, AT_FDCWD),
	CALL(renameat, WRITER | MAY_FAIL, AT_FDCWD, 0, AT_FDCWD),
	CALL(unlinkat, WRITER | LAUNCHER | MAY_FAIL, AT_FDCWD),
#endif
};

const size_t ht_system_call_count = HT_COUNT(ht_system_calls);
_Static_assert(HT_COUNT(ht_system_calls) <= HT_MAX_SYSTEM_CALLS, "a set has too few rows");

struct ht_kernel_call ht_sample_call(const struct ht_system_call *row, long pid)
{
	struct ht_kernel_call call = row->sample;
	for (size_t i = 0; i < HT_CALL_ARGUMENTS; i++)
		if (call.arguments[i] == OWN_PID)
			call.arguments[i] = pid;
	return call;
}

bool ht_call_matches(const struct ht_system_call *row, const struct ht_kernel_call *call)
{
	return call->number == row->sample.number &&
	       (!row->key || call->arguments[row->key - 1] == row->sample.arguments[row->key - 1]);
}

const struct ht_system_call *ht_first_needed(const struct ht_call_set *set, unsigned needs)
{
	for (size_t i = 0; i < ht_system_call_count; i++)
		if (set->has[i] && (ht_system_calls[i].needs & needs))
			return &ht_system_calls[i];
	return NULL;
}

void ht_add_named_calls(struct ht_call_set *set, const char *names)
{
	for (size_t length; names && *names; names += length + (names[length] == ',')) {
		length = strcspn(names, ",");
		for (size_t i = 0; i < ht_system_call_count; i++)
			set->has[i] |= strncmp(ht_system_calls[i].name, names, length) == 0 &&
				       !ht_system_calls[i].name[length];
	}
}

bool ht_has_named_call(const struct ht_call_set *set, const char *name)
{
	for (size_t i = 0; i < ht_system_call_count; i++)
		if (set->has[i] && strcmp(ht_system_calls[i].name, name) == 0)
			return true;
	return false;
}
