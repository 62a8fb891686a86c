/*
 * Installs a seccomp filter in one of the ways that real programs do, between two bursts of calls.
 * Then it prints "result" through stdio's buffer.
 * usage: own_filters SCENARIO [ACTION CALLS]
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MARKED_SIZE 778
#include "tests/sandboxes/filters.h"

static uint32_t action;
static const char *names;

static struct sock_filter kill_sigprocmask[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 1),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};
static struct sock_fprog fatal_to_tracing = { 4, kill_sigprocmask };

static NOINLINE void burst(void)
{
	for (int i = 0; i < 1000; i++)
		free(marked_site());
}

static void *burst_in_thread(void *unused)
{
	burst();
	return NULL;
}

static void run_thread(void *(*routine)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, routine, NULL) == 0 && !pthread_join(thread, NULL));
}

static void await(pid_t child)
{
	int status;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void plain(void)
{
	load_filter(action, names);
}

static void then_threads(void)
{
	plain();
	run_thread(burst_in_thread);
	run_thread(burst_in_thread);
}

static void then_fork(void)
{
	plain();
	pid_t child = fork();
	if (child == 0) {
		burst();
		_exit(0);
	}
	await(child);
}

static void then_spawn(void)
{
	plain();
	pid_t child;
	CHECK(!posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){ "true", NULL }, environ));
	await(child);
}

static void stacked(void)
{
	load_filter(SCMP_ACT_KILL_PROCESS, "rt_sigpending,writev");
	burst();
	plain();
}

static void by_prctl(void)
{
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &fatal_to_tracing) == 0);
}

static void by_syscall_prctl(void)
{
	CHECK(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &fatal_to_tracing) == 0);
}

/* As Python's ctypes does. */
static void by_handle(void)
{
	__typeof__(prctl) *found = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
	CHECK(found(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &fatal_to_tracing) == 0);
}

static void strict(void)
{
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	burst();
	CHECK(write(STDOUT_FILENO, "result\n", 7) == 7);
	syscall(SYS_exit, 0);
}

static void *confine_thread(void *unused)
{
	plain();
	return burst_in_thread(NULL);
}

static void one_thread(void)
{
	run_thread(confine_thread);
}

static atomic_bool must_stop;

/* An untraced thread makes no system call here, while the shim makes many. */
static void *allocate_until_stopped(void *unused)
{
	while (!must_stop)
		free(marked_site());
	return NULL;
}

static void all_threads(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&threads[i], NULL, allocate_until_stopped, NULL) == 0);
	while (__atomic_load_n(&calls, __ATOMIC_RELAXED) < 20000)
		usleep(100);
	scmp_filter_ctx filter = build_filter(action, names);
	CHECK(!seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) && !seccomp_load(filter));
	must_stop = true;
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void rejected(void)
{
	struct sock_filter no_such_step[] = { BPF_STMT(0xffff, 0), kill_sigprocmask[2] };
	struct sock_fprog programs[] = { { 2, no_such_step }, { 0, NULL }, { 4, (void *)8 } };
	for (int i = 0; i < 3; i++)
		CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &programs[i]) < 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 20, &fatal_to_tracing) < 0);
	CHECK(errno == EINVAL);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, (void *)8) < 0 && errno == EFAULT);
}

static void in_vfork_child(void)
{
	scmp_filter_ctx filter = build_filter(action, names);
	pid_t child = vfork();
	if (child == 0) {
		if (seccomp_load(filter) == 0) /* NOLINT(*-unix.Vfork): launchers do this. */
			execl("/bin/true", "true", NULL);
		_exit(1);
	}
	await(child);
	run_thread(burst_in_thread);
}

static void then_exec_by_syscall(void)
{
	load_filter(action, names);
	syscall(SYS_execve, "/bin/echo", (const char *[]){ "echo", "result", NULL }, environ);
	CHECK(!"exec");
}

/* The shim forwards this call, which must meet the filter as it would untraced. */
static void own_call_is_refused(void)
{
	load_filter(SCMP_ACT_ERRNO(EROFS), "madvise");
	CHECK(madvise(NULL, 0, MADV_DONTNEED) < 0 && errno == EROFS);
}

/* It allows tgkill only for this process, and no mapping of code. */
static void by_arguments(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	CHECK(!seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(tgkill), 1,
				SCMP_A0(SCMP_CMP_NE, getpid())));
	CHECK(!seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(mmap), 1,
				SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)));
	CHECK(!seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(prctl), 1,
				SCMP_A0(SCMP_CMP_GE, PR_GET_NAME)));
	CHECK(seccomp_load(filter) == 0);
	run_thread(burst_in_thread);
	run_thread(burst_in_thread);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(plain),	  SCENARIO(then_threads),
		SCENARIO(then_fork),	  SCENARIO(then_spawn),
		SCENARIO(stacked),	  SCENARIO(by_prctl),
		SCENARIO(by_handle),	  SCENARIO(by_syscall_prctl),
		SCENARIO(strict),	  SCENARIO(one_thread),
		SCENARIO(all_threads),	  SCENARIO(rejected),
		SCENARIO(by_arguments),	  SCENARIO(own_call_is_refused),
		SCENARIO(in_vfork_child), SCENARIO(then_exec_by_syscall),
		{ NULL, NULL },
	};
	if (argc == 4) {
		action = action_named(argv[2]);
		names = argv[3];
	}
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	burst();
	find_scenario(scenarios, argv[1])->run();
	burst();
	puts("result");
}
