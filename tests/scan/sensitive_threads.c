/* Threads that would notice a careless stop. usage: sensitive_threads SCENARIO */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "include/heaptrace.h"
#include "tests/lib/check.h"

static void *volatile heap;
static _Atomic pid_t first_sleeper;

static void start(void *(*routine)(void *), int count)
{
	for (pthread_t thread; count--;)
		CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
}

static void *read_much(void *unused)
{
	static char buffer[1 << 20];
	while (!unused)
		CHECK(getrandom(buffer, sizeof(buffer), 0) == sizeof(buffer));
	return NULL;
}

static void *wait_for_all(void *unused)
{
	int ends[2];
	char buffer[4];
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "a", 1) == 1);
	CHECK(recv(ends[0], buffer, sizeof(buffer), MSG_WAITALL) == sizeof(buffer));
	return unused;
}

static void transfers_at_exit(void)
{
	start(read_much, 1);
	start(wait_for_all, 1);
	usleep(20000);
}

static void *sleep_for_ever(void *unused)
{
	if (!first_sleeper)
		first_sleeper = gettid();
	struct epoll_event event;
	CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) >= 0);
	return unused;
}

static void *keep_scanning(void *unused)
{
	sigset_t all;
	CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
	while (heaptrace_scan() >= 0)
		continue;
	return unused;
}

static void do_nothing(int number)
{
	(void)number;
}

/* The test sends SIGALRM and SIGWINCH during a scan, which a large heap prolongs. */
static void signals_of_the_process(void)
{
	CHECK(signal(SIGALRM, do_nothing) != SIG_ERR);
	for (int i = 0; i < 1000000; i++) {
		void **block = malloc(sizeof(*block));
		*block = heap;
		heap = block;
	}
	start(sleep_for_ever, 4);
	CHECK(write(STDOUT_FILENO, "r", 1) == 1);
	pause();
	puts("ok");
}

static void scans_at_exit(void)
{
	start(keep_scanning, 2);
	usleep(20000);
}

static bool is_traced(pid_t thread)
{
	char text[400];
	snprintf(text, sizeof(text), "/proc/self/task/%d/status", thread);
	FILE *file = fopen(text, "r");
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return !strstr(text, "TracerPid:\t0");
}

/* As Go does it, without the C library, and just as the writer is stopping the other threads. */
static void *exec_at_worst_moment(void *unused)
{
	while (!is_traced(first_sleeper))
		continue;
	const char *const arguments[] = { "true", NULL };
#ifdef __x86_64__
	long number = SYS_execve;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"("/bin/true"), "S"(arguments), "d"(0)
			 : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	__asm__ volatile("mov x0, %0\n mov x1, %1\n mov x2, 0\n mov x8, %2\n svc 0"
			 :
			 : "r"("/bin/true"), "r"(arguments), "i"(SYS_execve)
			 : "x0", "x1", "x2", "x8", "memory");
#endif
	return unused;
}

static void bare_exec(void)
{
	CHECK(heaptrace_scan() >= 0);
	start(sleep_for_ever, 1);
	while (!first_sleeper)
		usleep(100);
	start(sleep_for_ever, 300);
	start(exec_at_worst_moment, 1);
	for (;;)
		heaptrace_scan();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(transfers_at_exit),
		SCENARIO(signals_of_the_process),
		SCENARIO(scans_at_exit),
		SCENARIO(bare_exec),
		{ 0 },
	};
	CHECK(argc == 2);
	heap = malloc(1);
	find_scenario(scenarios, argv[1])->run();
}
