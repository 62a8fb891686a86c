/*
 * usage: delicate SCENE
 * Prints "r" once it is in a state that attaching could upset, and "ok" if it came through.
 */
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

#include "tests/lib/check.h"

/* With this signal, glibc has every thread repeat a change of user or group. */
#define SETXID_BIT ((uint64_t)1 << 32)

static atomic_bool is_set;

static void say(char letter)
{
	CHECK(write(STDOUT_FILENO, &letter, 1) == 1);
}

/* Returns 0 at the end of the input. */
static char hear(void)
{
	char letter = 0;
	CHECK(read(STDIN_FILENO, &letter, 1) >= 0);
	return letter;
}

static void echo_to_end(void)
{
	for (char letter = 'r'; letter; letter = hear())
		say(letter);
}

static void await_set(void)
{
	while (!is_set)
		sched_yield();
}

static void set(int number)
{
	is_set = number;
}

static void unread_error(void)
{
	CHECK(!dlopen("./absent.so", RTLD_NOW));
	echo_to_end();
	const char *text = dlerror();
	CHECK(text && strstr(text, "absent.so"));
}

static void held_error(void)
{
	CHECK(!dlopen("./absent.so", RTLD_NOW));
	const char *text = dlerror(), *copy = strdup(text);
	echo_to_end();
	CHECK(strcmp(text, copy) == 0 && !dlerror());
}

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

/* The kernel restarts a sequence that it has interrupted, and only then forgets it. */
static void sequence(void)
{
	signal(SIGUSR1, set);
	say('r');
#ifdef RSEQ_SIG
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	__asm__ goto(".pushsection .data\n .balign 32\n"
		     "0: .long 0, 0\n .quad 2f, 3f - 2f, 1f\n .popsection\n"
		     "jmp 1f\n .long %c2\n"
		     "1: lea 0b(%%rip), %%rax\n mov %%rax, (%0)\n"
		     "2: cmpq $0, (%0)\n je %l[forgotten]\n cmpb $0, (%1)\n je 2b\n"
		     "3:"
		     :
		     : "r"(&area->rseq_cs), "r"(&is_set), "i"(RSEQ_SIG)
		     : "rax", "cc", "memory"
		     : forgotten);
	return;
forgotten:
	CHECK(!"the sequence went on");
#endif
	await_set();
}

static void hold_up_setgid(int number)
{
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){ SETXID_BIT }, NULL, sizeof(uint64_t));
	set(number);
	hear();
}

static void *enter_handler(void *unused)
{
	signal(SIGUSR1, hold_up_setgid);
	raise(SIGUSR1);
	return unused;
}

/* Stays inside setgid until the first letter comes. */
static void in_setgid(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, enter_handler, NULL) == 0);
	await_set();
	say('r');
	CHECK(setgid(getgid()) == 0 && pthread_join(thread, NULL) == 0);
	hear();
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

#ifdef OWN_MALLOC
static sem_t request;
static atomic_bool is_changing;
static atomic_int changes;
static _Thread_local bool is_watched;

static void *change_group(void *unused)
{
	for (; sem_wait(&request) == 0; is_changing = false) {
		CHECK(setgid(getgid()) == 0);
		changes++;
	}
	return unused;
}

/* Whenever the loader allocates for heaptrace, another thread is in the middle of setgid. */
void *malloc(size_t size)
{
	extern void *__libc_malloc(size_t);
	if (is_watched && !atomic_exchange(&is_changing, true))
		sem_post(&request);
	for (uint64_t pending = 0; is_watched && is_changing && !(pending & SETXID_BIT);) {
		sched_yield();
		syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	}
	return __libc_malloc(size);
}

static void beside_setgid(void)
{
	pthread_t thread;
	sem_init(&request, 0, 0);
	CHECK(pthread_create(&thread, NULL, change_group, NULL) == 0);
	is_watched = true;
	echo_to_end();
	is_watched = false;
	while (is_changing)
		sched_yield();
	CHECK(changes);
}
#endif

int main(int argc, char **argv)
{
	static const struct scene scenes[] = { SCENE(unread_error),
					       SCENE(held_error),
					       SCENE(late_filter),
					       SCENE(exec_other),
					       SCENE(sequence),
					       SCENE(in_setgid),
					       SCENE(forking),
#ifdef OWN_MALLOC
					       SCENE(beside_setgid),
#endif
					       { 0 } };
	CHECK(argc == 2);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	find_scene(scenes, argv[1])->play();
	puts("ok");
	return 0;
}
