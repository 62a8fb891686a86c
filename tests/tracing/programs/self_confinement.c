/*
 * Gives up privileges, resources or system calls, and then starts threads or a child. Tracing must
 * go on without what the program has given up.
 * usage: self_confinement SCENARIO
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/tracing/programs/bursts.h"

/* As a daemon does, as far as it may. */
static void confinement(void)
{
	if (getuid() == 0 && chroot(".") == 0)
		CHECK(chdir("/") == 0 && setgid(65534) == 0 && setuid(65534) == 0);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 }) == 0);
	start_new_threads();
}

/* As libseccomp does. */
static void install_filter(struct sock_filter *rules, unsigned short count)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){ count, rules }) == 0);
}

/* Sandboxes commonly kill for these. */
static void seccomp_filter(void)
{
#define FORBID(call)                                           \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		FORBID(process_vm_readv),
		FORBID(ptrace),
		FORBID(memfd_create),
		FORBID(pipe2),
		FORBID(socket),
		FORBID(execve),
		FORBID(kill),
		FORBID(mincore),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	install_filter(rules, sizeof(rules) / sizeof(*rules));
	start_new_threads();
}

static void fork_in_sandbox(void)
{
	seccomp_filter();
	int status;
	pid_t child = fork();
	if (child == 0) {
		burst();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(confinement),
		SCENARIO(seccomp_filter),
		SCENARIO(fork_in_sandbox),
		{ NULL, NULL },
	};
	CHECK(argc == 2);
	return run_between_bursts(find_scenario(scenarios, argv[1])->run);
}
