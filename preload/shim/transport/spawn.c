#include "preload/shim/transport/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/system.h"
#include "preload/shim/transport/waiting.h"

/* The C library's own clone. The next definition of `clone` may be a sanitizer's. */
__typeof__(clone) __clone;

enum {
	STACK_BYTES = 16 << 10
};

struct writer_launch {
	const char *path;
	char *const *environment;
	const int *fds;
	bool keep_parent;
};

static _Alignas(16) char intermediate_stack[STACK_BYTES];
static _Alignas(16) char writer_stack[STACK_BYTES];

static int report(const struct writer_launch *launch, int errnum)
{
	ht_syscall(SYS_write, launch->fds[HT_FD_READY], &errnum, sizeof(errnum));
	return 1;
}

static int exec_writer(void *argument)
{
	const struct writer_launch *launch = argument;
	struct ht_decimal numbers[HT_FD_COUNT];
	const char *arguments[HT_FD_COUNT + 2] = { launch->path };
	for (int i = 0; i < HT_FD_COUNT; i++) {
		ht_syscall(SYS_fcntl, launch->fds[i], F_SETFD, 0);
		numbers[i] = ht_decimal((uint64_t)launch->fds[i]);
		arguments[i + 1] = launch->fds[i] < 0 ? "-1" : numbers[i].text;
	}
	/* ht_syscall() would count this call, which does not return, in the program's memory. */
	long error = ht_program_syscall(SYS_execve, launch->path, arguments, launch->environment);
	return report(launch, (int)-error);
}

static void close_everything(void)
{
	if (ht_syscall(SYS_close_range, 0, ~0u, 0) == 0)
		return;
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	for (rlim_t fd = 0; fd < limit.rlim_cur; fd++)
		ht_syscall(SYS_close, fd);
}

/*
 * If the program adopts orphans, the writer would become its child as soon as the intermediate
 * ended. So the intermediate stays. It even outlives the program, because once the program has
 * called exec, the end of any child raises SIGCHLD.
 */
static void stay_as_parent(long program, int writer)
{
	close_everything();
	ht_syscall(SYS_prctl, PR_SET_NAME, "heaptrace-keep");
	ht_syscall(SYS_wait4, writer, NULL, __WALL, NULL);
	for (_Atomic uint32_t never = 0; ht_syscall(SYS_getppid) == program;)
		ht_futex_wait(&never, 0, 1000);
}

static int run_intermediate(void *argument)
{
	const struct writer_launch *launch = argument;
	long program = ht_syscall(SYS_getppid);
	/* Out of reach of the terminal's signals and of those sent to the program's group. */
	ht_syscall(SYS_setsid);
	int writer = __clone(exec_writer, writer_stack + STACK_BYTES,
			     CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
	if (writer < 0)
		return report(launch, errno);
	if (launch->keep_parent)
		stay_as_parent(program, writer);
	return 0;
}

static bool adopts_orphans(void)
{
	int is_subreaper = 0;
	ht_syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || ht_own_pid() == 1;
}

bool ht_children_get_other_namespace(void)
{
	static const char link[] = "/proc/self/ns/pid_for_children";
	char own[32] = "", theirs[32] = "";
	struct stat status;
	ht_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", own, sizeof(own));
	/* Some kernels cannot read this link until the namespace has had its first process. */
	ht_syscall(SYS_readlinkat, AT_FDCWD, link, theirs, sizeof(theirs));
	return memcmp(own, theirs, sizeof(own)) != 0 && lstat(link, &status) == 0;
}

static int start_intermediate(struct writer_launch *launch)
{
	/*
	 * The flags name no exit signal. An intermediate that stays gets a copy of our memory:
	 * sharing would keep the address space alive, and the writer would not see the program end.
	 */
	int flags = launch->keep_parent ? 0 : CLONE_VM | CLONE_VFORK;
	char *stack = intermediate_stack + STACK_BYTES;
	int pid = __clone(run_intermediate, stack, flags, launch);
	if (pid < 0 && errno == EINVAL) /* Emulators know no other exit signal. */
		pid = __clone(run_intermediate, stack, SIGCHLD, launch);
	if (pid < 0)
		return errno;
	if (!launch->keep_parent)
		ht_syscall(SYS_wait4, pid, NULL, __WALL, NULL);
	return 0;
}

int ht_spawn_writer(const char *path, char *const *environment, int fds[static HT_FD_COUNT])
{
	int ready[2] = { -1, -1 };
	int errnum = (int)-ht_syscall(SYS_pipe2, ready, O_CLOEXEC);
	if (errnum)
		return errnum;
	fds[HT_FD_READY] = ready[1];

	struct writer_launch launch = { path, environment, fds, adopts_orphans() };
	errnum = start_intermediate(&launch);
	ht_syscall(SYS_close, ready[1]);
	if (!errnum && !ht_wait_for_writer_start(ready[0]))
		errnum = EINTR;
	if (!errnum)
		ht_syscall(SYS_read, ready[0], &errnum, sizeof(errnum));
	ht_syscall(SYS_close, ready[0]);
	return errnum;
}
