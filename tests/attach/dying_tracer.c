/*
 * Preloaded into the launcher, it kills that before the first use of ptrace that is not yet in the
 * file `deaths`, and adds it. So repeated runs die at each step in turn, until one gets through.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

#include "tests/lib/check.h"

long dying_ptrace(int request, pid_t tid, void *address, void *data) __asm__("ptrace");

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

long dying_ptrace(int request, pid_t tid, void *address, void *data)
{
	static char deaths[1 << 16];
	static int previous;
	Dl_info launcher;
	char step[64], *caller = __builtin_return_address(0);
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
	return ((__typeof__(&dying_ptrace))dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
}
