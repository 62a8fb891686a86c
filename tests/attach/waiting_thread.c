/*
 * Prints "r", and waits in one way until stdin has a byte or SIGUSR1 comes, whichever that way can
 * notice. It prints "ok" if attaching neither cut the wait short nor changed the thread's state.
 * usage: waiting_thread WAY
 */
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "tests/attach/marked_registers.h"

enum {
	LONG_S = 1000,
	ERRNO_MARK = 4242
};

static volatile sig_atomic_t is_woken;
static struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
static sigset_t waking;

static void wake(int number)
{
	is_woken = number;
}

static bool was_woken(int result)
{
	bool is_right = result < 0 && errno == EINTR && is_woken;
	errno = ERRNO_MARK;
	return is_right;
}

static bool by_read(void)
{
	char byte;
	return read(STDIN_FILENO, &byte, 1) == 1;
}

static bool by_poll(void)
{
	return poll(&input, 1, LONG_S * 1000) == 1;
}

static bool by_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = epoll_create1(0);
	epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	return epoll_wait(fd, &event, 1, -1) == 1;
}

static bool by_sleep(void)
{
	return was_woken(nanosleep(&(struct timespec){ LONG_S, 0 }, NULL));
}

/* A sleep that began again at each attach would never end. */
static bool by_short_sleep(void)
{
	return nanosleep(&(struct timespec){ 3, 0 }, NULL) == 0;
}

static bool by_socket(void)
{
	int pair[2];
	char byte;
	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ LONG_S, 0 },
		   sizeof(struct timeval));
	return was_woken((int)recv(pair[0], &byte, 1, 0));
}

static bool by_sigsuspend(void)
{
	sigset_t usual, after;
	sigprocmask(SIG_BLOCK, &waking, &usual);
	bool is_right = was_woken(sigsuspend(&usual));
	sigprocmask(SIG_SETMASK, &usual, &after);
	return is_right && sigismember(&after, SIGUSR1);
}

static bool by_sigwait(void)
{
	sigprocmask(SIG_BLOCK, &waking, NULL);
	bool is_right = sigwaitinfo(&waking, NULL) == SIGUSR1;
	sigprocmask(SIG_UNBLOCK, &waking, NULL);
	return is_right;
}

static bool by_spinning(void)
{
	return spin_with_marks(&is_woken);
}

static bool by_marked_sleep(void)
{
	return sleep_with_marks(&(struct timespec){ LONG_S, 0 }) && is_woken;
}

/* As Rust waits, with the call's number in a variable. */
static bool by_futex(void)
{
	int word = 0;
	return was_woken((int)syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0,
				      &(struct timespec){ LONG_S, 0 }));
}

static bool by_copying(void)
{
	static char from[4 << 20], to[sizeof(from)];
	void *(*volatile copy)(void *, const void *, size_t) = memcpy;
	for (char round = 0; !is_woken; round++) {
		from[sizeof(from) - 1] = round;
		if (((char *)copy(to, from, sizeof(to)))[sizeof(to) - 1] != round)
			return false;
	}
	return true;
}

static int read_in_callback(struct dl_phdr_info *module, size_t size, void *unused)
{
	(void)module, (void)size, (void)unused;
	return by_read() ? 1 : -1;
}

/* Reads one byte with the loader's lock held, and a second without. */
static bool inside_loader(void)
{
	return dl_iterate_phdr(read_in_callback, NULL) == 1 && by_read();
}

static void read_in_handler(int number)
{
	is_woken = by_read() ? number : 0;
}

static bool inside_handler(void)
{
	signal(SIGALRM, read_in_handler);
	return raise(SIGALRM) == 0 && is_woken && by_read();
}

static bool under_filter(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow });
	return by_read();
}

static const struct {
	const char *name;
	bool (*wait)(void);
} ways[] = {
	{ "read", by_read },
	{ "poll", by_poll },
	{ "epoll", by_epoll },
	{ "sleep", by_sleep },
	{ "short_sleep", by_short_sleep },
	{ "marked_sleep", by_marked_sleep },
	{ "futex", by_futex },
	{ "socket", by_socket },
	{ "sigsuspend", by_sigsuspend },
	{ "sigwait", by_sigwait },
	{ "spin", by_spinning },
	{ "filtered", under_filter },
	{ "copy", by_copying },
	{ "loader", inside_loader },
	{ "handler", inside_handler },
};

int main(int argc, char **argv)
{
	static char signal_stack[64 << 10];
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = wake }, NULL);
	sigaddset(&waking, SIGUSR1);
	sigset_t held, mask, pending;
	sigemptyset(&held);
	sigaddset(&held, SIGUSR2);
	sigprocmask(SIG_SETMASK, &held, NULL);
	raise(SIGUSR2);

	size_t way = 0;
	while (argc > 1 && strcmp(ways[way].name, argv[1]) != 0)
		way++;
	if (write(STDOUT_FILENO, "r", 1) != 1)
		return 1;
	errno = ERRNO_MARK;
	bool has_waited = ways[way].wait();
	int errnum = errno;

	stack_t stack;
	sigaltstack(NULL, &stack);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	sigpending(&pending);
	puts(!has_waited						      ? "cut short"
	     : errnum != ERRNO_MARK					      ? "errno"
	     : stack.ss_sp != signal_stack				      ? "signal stack"
	     : sigismember(&mask, SIGTERM) || !sigismember(&pending, SIGUSR2) ? "signals"
									      : "ok");
	return 0;
}
