/*
 * Loads, calls and unloads a plugin three times, while other threads allocate. It has a shared
 * mapping, which nothing may write to. The scenario can first forbid what a redirection needs.
 * usage: busy_host SCENARIO PLUGIN
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MARKED_SIZE 77
#include "tests/lib/check.h"

volatile int *shared_word;
static _Atomic int is_done;

static void *churn(void *unused)
{
	while (!is_done) {
		free(marked_site());
		usleep(100);
	}
	return unused;
}

static void plain(void)
{
}

static long bare_call(long number, long a, long b, long c)
{
	register long d __asm__("r10") = 0, e __asm__("r8") = 0;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(d), "r"(e)
			 : "rcx", "r11", "memory");
	return number;
}

/* No hook sees this filter, which kills for making code writable. */
static void hidden_filter(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };
	CHECK(bare_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0) == 0);
	CHECK(bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter) == 0);
}

/* The shim makes no copy of a process that may be about to confine itself. */
static void no_new_privileges(void)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(plain),
		SCENARIO(hidden_filter),
		SCENARIO(no_new_privileges),
		{ NULL, NULL },
	};
	CHECK(argc == 3);
	signal(SIGCHLD, _exit);
	shared_word = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	find_scenario(scenarios, argv[1])->run();
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		CHECK(pthread_create(&threads[i], NULL, churn, NULL) == 0);
	for (int i = 0; i < 3; i++) {
		void *library = dlopen(argv[2], RTLD_NOW);
		CHECK(library);
		((void (*)(void))dlsym(library, "plugin_work"))();
		CHECK(dlclose(library) == 0);
	}
	is_done = 1;
	for (int i = 0; i < 3; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	CHECK(!*shared_word && waitpid(-1, NULL, __WALL | WNOHANG) < 0 && errno == ECHILD);
	printf("%lu\n", calls);
	return 0;
}
