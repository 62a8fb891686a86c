/*
 * Does something drastic to its own process, and prints how many calls of marked_site it made.
 * usage: upheavals UPHEAVAL
 */
#include <fcntl.h>
#include <iconv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>

#define MARKED_SIZE 778
#include "tests/lib/check.h"

static char **arguments;

static NOINLINE void burst(void)
{
	for (int i = 0; i < 1000; i++)
		free(marked_site());
}

static void report(void)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%lu\n", calls);
	CHECK(write(STDOUT_FILENO, text, length) == length);
}

static NOINLINE void unmarked_call(void)
{
	void *block = malloc(48);
	KEEP(block);
	free(block);
}

static _Noreturn void *churn(void *unused)
{
	for (;;)
		unmarked_call();
}

static void start_churning_threads(void)
{
	for (int i = 0; i < 3; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
	}
	usleep(20 * 1000);
}

static void exit_among_threads(void)
{
	start_churning_threads();
}

static void *exec_true(void *unused)
{
	burst();
	report();
	execle("/bin/true", "true", NULL, (char *[]){ NULL });
	abort();
}

static void exec_from_thread(void)
{
	start_churning_threads();
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, exec_true, NULL) == 0);
	pthread_join(thread, NULL);
}

/* The handler mostly interrupts the tracer, which is where the time goes. */
static _Noreturn void churn_under_timer(void (*handler)(int))
{
	unmarked_call();
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 500 } }, NULL);
	churn(NULL);
}

static void leave(int unused)
{
	report();
	exit(0);
}

static void exit_from_handler(void)
{
	churn_under_timer(leave);
}

static sigjmp_buf landing;

static void jump(int unused)
{
	siglongjmp(landing, 1);
}

static void jump_from_handler(void)
{
	static int jumps;
	sigsetjmp(landing, 1);
	burst();
	if (++jumps < 50)
		churn_under_timer(jump);
}

/* The child goes back into whatever the signal interrupted, and is ended by its own timer. */
static void fork_and_return(int unused)
{
	static int forks;
	pid_t child = _Fork();
	if (child == 0) {
		signal(SIGALRM, _exit);
	} else {
		int status;
		CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == SIGALRM);
		if (++forks == 30)
			leave(0);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 500 } }, NULL);
}

static void fork_in_handler(void)
{
	churn_under_timer(fork_and_return);
}

static sem_t ticked;

static void tick(union sigval unused)
{
	burst();
	sem_post(&ticked);
}

static int c11_thread(void *unused)
{
	burst();
	return 0;
}

/* glibc starts these without the pthread_create that a tracer can interpose. */
static void hidden_threads(void)
{
	timer_t timer;
	sem_init(&ticked, 0, 0);
	struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick };
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	for (int i = 0; i < 10; i++) {
		CHECK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 },
				    NULL) == 0);
		sem_wait(&ticked);
		thrd_t thread;
		CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
		thrd_join(thread, NULL);
	}
}

/* glibc loads and unloads these without the dlclose that a tracer can interpose. */
static void hidden_plugins(void)
{
	static const char *const encodings[] = { "UTF-16", "UTF-32", "UTF-7", "UNICODE", "KOI8-R" };
	for (int i = 0; i < 30; i++) {
		iconv_t converter = iconv_open(encodings[i % 5], "UTF-8");
		CHECK(converter != (iconv_t)-1 && iconv_close(converter) == 0);
	}
}

static void *burst_in_thread(void *unused)
{
	burst();
	return NULL;
}

static void start_new_threads(void)
{
	pthread_t threads[8];
	for (int i = 0; i < 8; i++)
		CHECK(pthread_create(&threads[i], NULL, burst_in_thread, NULL) == 0);
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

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

/* As setproctitle() does. */
static void overwritten_environment(void)
{
	char **last = environ;
	while (last[1])
		last++;
	memset(arguments[0], 'x', *last + strlen(*last) - arguments[0]);
	start_new_threads();
}

int main(int argc, char **argv)
{
	static const struct scene upheavals[] = {
		SCENE(exit_among_threads),	SCENE(exec_from_thread), SCENE(exit_from_handler),
		SCENE(jump_from_handler),	SCENE(fork_in_handler),	 SCENE(hidden_threads),
		SCENE(hidden_plugins),		SCENE(confinement),	 SCENE(seccomp_filter),
		SCENE(overwritten_environment), SCENE(fork_in_sandbox),	 { NULL, NULL },
	};
	CHECK(argc == 2);
	arguments = argv;
	burst();
	find_scene(upheavals, argv[1])->play();
	burst();
	report();
	return 0;
}
