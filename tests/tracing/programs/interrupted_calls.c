/*
 * Exits, execs, jumps or forks while an allocation is in progress, on another thread or under a
 * signal handler. The recording must still be whole.
 * usage: interrupted_calls SCENARIO
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/tracing/programs/bursts.h"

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
	print_calls();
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

/* Most of this loop's time is spent in the shim, so that is what the handler interrupts. */
static _Noreturn void churn_under_timer(void (*handler)(int))
{
	unmarked_call();
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 500 } }, NULL);
	churn(NULL);
}

static void leave(int unused)
{
	print_calls();
	exit(0);
}

static void exit_from_handler(void)
{
	churn_under_timer(leave);
}

static sigjmp_buf landing;

/* Only out of the shim: glibc's own malloc does not survive a jump. */
static void jump(int unused)
{
	void *frames[3]; /* This handler, the return from it, and what it has interrupted. */
	Dl_info module;
	if (backtrace(frames, 3) == 3 && dladdr(frames[2], &module) &&
	    strstr(module.dli_fname, "libheaptrace"))
		siglongjmp(landing, 1);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 500 } }, NULL);
}

static void jump_from_handler(void)
{
	static int jumps;
	void *frame;
	backtrace(&frame, 1); /* The first call loads libgcc. */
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

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(exit_among_threads), SCENARIO(exec_from_thread),
		SCENARIO(exit_from_handler),  SCENARIO(jump_from_handler),
		SCENARIO(fork_in_handler),    { NULL, NULL },
	};
	CHECK(argc == 2);
	return run_between_bursts(find_scenario(scenarios, argv[1])->run);
}
