/*
 * Preloaded into the launcher, to make something happen between two of its uses of ptrace.
 *
 * With -DWAKE, the thread gets SIGUSR1 while the launcher holds it. Otherwise the launcher is
 * killed before the first step that is not yet in the file `deaths`, which is then added. So
 * repeated runs die at each step in turn, until one gets through.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "tests/lib/check.h"

long meddling_ptrace(int request, pid_t tid, void *address, void *data) __asm__("ptrace");

#ifdef WAKE
static void meddle(int request, pid_t tid, const char *caller)
{
	static int masks;
	(void)caller;
	if (request == PTRACE_SETSIGMASK && ++masks == 2)
		CHECK(kill(tid, SIGUSR1) == 0);
}
#else
static char deaths[1 << 16];

__attribute__((constructor)) static void read_deaths(void)
{
	int fd = open("deaths", O_RDONLY | O_CREAT, 0600);
	CHECK(read(fd, deaths, sizeof(deaths) - 1) >= 0 && close(fd) == 0);
}

static long system_call_of(pid_t tid)
{
	struct __ptrace_syscall_info stop = { 0 };
	CHECK(syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(stop), &stop) > 0);
	return stop.op == PTRACE_SYSCALL_INFO_ENTRY ? (long)stop.entry.nr : -1;
}

/* Where the launcher is loaded makes no difference to the lowest 12 bits of an address. */
static void meddle(int request, pid_t tid, const char *caller)
{
	static int previous;
	char step[64];
	snprintf(step, sizeof(step), "<%x %d %d %ld>\n", (unsigned)((uintptr_t)caller & 0xfff),
		 previous, request, request == PTRACE_SYSCALL ? system_call_of(tid) : -1);
	previous = request;
	if (!strstr(deaths, step)) {
		CHECK(dprintf(open("deaths", O_WRONLY | O_APPEND), "%s", step) > 0);
		raise(SIGKILL);
	}
}
#endif

long meddling_ptrace(int request, pid_t tid, void *address, void *data)
{
	static __typeof__(&meddling_ptrace) real;
	if (!real)
		real = dlsym(RTLD_NEXT, "ptrace");
	meddle(request, tid, __builtin_return_address(0));
	return real(request, tid, address, data);
}
