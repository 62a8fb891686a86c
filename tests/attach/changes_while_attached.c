/*
 * Installs a seccomp filter, execs or keeps forking once heaptrace has attached, so that detaching
 * finds the process changed.
 * usage: changes_while_attached SCENARIO
 */
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/attach/handshake.h"

static void late_filter(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	say('r');
	char letter = hear();
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	      !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, steps }));
	for (; letter; letter = hear())
		say(letter);
}

static void exec_other(void)
{
	say('r');
	hear();
	CHECK(execl("./other", "other", "read", NULL) == 0);
}

static int stop_at_first(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)module, (void)size, (void)unused;
	return 1;
}

static void *fork_until_set(void *unused)
{
	while (!is_set) {
		int status;
		pid_t child = fork();
		if (child == 0)
			_exit(dl_iterate_phdr(stop_at_first, NULL) != 1);
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
	return unused;
}

/* From the first letter on, there are children that need the loader's list. */
static void forking(void)
{
	pthread_t thread;
	say('r');
	char letter = hear();
	CHECK(pthread_create(&thread, NULL, fork_until_set, NULL) == 0);
	for (; letter; letter = hear())
		say(letter);
	is_set = true;
	CHECK(pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(late_filter),
		SCENARIO(exec_other),
		SCENARIO(forking),
		{ NULL, NULL },
	};
	CHECK(argc == 2);
	return run_attachable(find_scenario(scenarios, argv[1])->run);
}
