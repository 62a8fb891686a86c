/*
 * Preloaded into the launcher, to make something happen between two of its uses of ptrace.
 *
 * With -DWAKE, the thread gets SIGUSR1 while the launcher holds it. Otherwise the launcher is
 * killed before the first step that is not yet in the file `deaths`, which is then added. So
 * repeated runs die at each step in turn, until one gets through.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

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
static int system_call_of(pid_t tid)
{
	char path[32];
	int number = -1;
	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	FILE *file = fopen(path, "r");
	CHECK(file && fscanf(file, "%d", &number) >= 0);
	fclose(file);
	return number;
}

static void meddle(int request, pid_t tid, const char *caller)
{
	static char deaths[1 << 16];
	static int previous;
	Dl_info launcher;
	char step[64];
	CHECK(dladdr(caller, &launcher));
	snprintf(step, sizeof(step), "<%tx %d %d %d>\n", caller - (char *)launcher.dli_fbase,
		 previous, request, request == PTRACE_SYSCALL ? system_call_of(tid) : 0);
	previous = request;

	FILE *file = fopen("deaths", "a+");
	CHECK(file && fread(deaths, 1, sizeof(deaths), file) < sizeof(deaths));
	if (!strstr(deaths, step)) {
		fputs(step, file);
		fflush(file);
		raise(SIGKILL);
	}
	fclose(file);
}
#endif

long meddling_ptrace(int request, pid_t tid, void *address, void *data)
{
	__typeof__(&meddling_ptrace) real = dlsym(RTLD_NEXT, "ptrace");
	meddle(request, tid, __builtin_return_address(0));
	return real(request, tid, address, data);
}
