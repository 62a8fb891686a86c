/*
 * The exec hooks. They tell the writer why the program is about to vanish, and the next program
 * what a seccomp filter forbids. glibc's exec functions call one another directly, so each needs a
 * hook.
 */
#include "preload/shim/lifecycle/exec.h"
#include "preload/shim/leaks/scanning.h"

#include <alloca.h>
#include <stdarg.h>
#include <string.h>

#include "preload/shim/base/filters.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/lifecycle/exit.h"
#include "preload/shim/lifecycle/seccomp.h"

enum exec_way {
	BY_PATH,
	BY_SEARCH,
	BY_DESCRIPTOR,
	IN_DIRECTORY,
	BY_SYSTEM_CALL
};

struct exec_request {
	enum exec_way way;
	const char *path;
	char *const *argv;
	int fd;
	int flags;
	long number;
};

static int call_real(const struct exec_request *exec, char *const environment[])
{
	switch (exec->way) {
	case BY_PATH:
		return ht_real.execve(exec->path, exec->argv, environment);
	case BY_SEARCH:
		return ht_real.execvpe(exec->path, exec->argv, environment);
	case BY_DESCRIPTOR:
		return ht_real.fexecve(exec->fd, exec->argv, environment);
	case BY_SYSTEM_CALL:
		return (int)(exec->number == SYS_execve
				     ? ht_real.syscall(SYS_execve, exec->path, exec->argv,
						       environment)
				     : ht_real.syscall(SYS_execveat, exec->fd, exec->path,
						       exec->argv, environment, exec->flags));
	default:
		return ht_real.execveat(exec->fd, exec->path, exec->argv, environment, exec->flags);
	}
}

/* It is not inlined, so that only a program with a filter needs the stack for it. */
static __attribute__((noinline)) int call_under_filter(const struct exec_request *exec,
						       char *const environment[])
{
	char verdict[HT_VERDICT_BYTES];
	if (!ht_seccomp_before_exec(verdict) ||
	    !(ht_find_variable(environment, "LD_PRELOAD") ||
	      ht_find_variable(environment, HT_RUN_MARKER_NAME)))
		return call_real(exec, environment);
	size_t count = 0;
	while (environment[count])
		count++;
	/* The child of vfork may not allocate. */
	char **extended = alloca((count + 2) * sizeof(*extended)), **end = extended;
	for (size_t i = 0; i < count; i++)
		if (strncmp(environment[i], verdict, sizeof(HT_FORBIDDEN_CALLS_NAME)) != 0)
			*end++ = environment[i];
	end[0] = verdict;
	end[1] = NULL;
	return call_real(exec, extended);
}

static int run_exec(struct exec_request exec, char *const environment[])
{
	ht_expect_ending(HT_ENDING_KILLED, HT_ENDING_EXEC);
	ht_scanning_wait_before_exec();
	int result = ht_filters_exist() ? call_under_filter(&exec, environment)
					: call_real(&exec, environment);
	ht_expect_ending(HT_ENDING_EXEC, HT_ENDING_KILLED);
	return result;
}

static int exec_path(const char *path, char *const argv[], char *const environment[])
{
	return run_exec((struct exec_request){ BY_PATH, .path = path, .argv = argv }, environment);
}

static int exec_searching(const char *file, char *const argv[], char *const environment[])
{
	return run_exec((struct exec_request){ BY_SEARCH, .path = file, .argv = argv },
			environment);
}

HT_EXPORT int execve(const char *path, char *const argv[], char *const environment[])
{
	return exec_path(path, argv, environment);
}

HT_EXPORT int execv(const char *path, char *const argv[])
{
	return exec_path(path, argv, environ);
}

HT_EXPORT int execvpe(const char *file, char *const argv[], char *const environment[])
{
	return exec_searching(file, argv, environment);
}

HT_EXPORT int execvp(const char *file, char *const argv[])
{
	return exec_searching(file, argv, environ);
}

HT_EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
	return run_exec((struct exec_request){ BY_DESCRIPTOR, .argv = argv, .fd = fd },
			environment);
}

HT_EXPORT int execveat(int directory, const char *path, char *const argv[],
		       char *const environment[], int flags)
{
	return run_exec(
		(struct exec_request){ IN_DIRECTORY, path, argv, directory, .flags = flags },
		environment);
}

long ht_exec_by_system_call(const struct ht_kernel_call *call)
{
	const long *from_path = call->arguments + (call->number == SYS_execveat);
	return run_exec((struct exec_request){ BY_SYSTEM_CALL, (const char *)from_path[0],
					       (char **)from_path[1], (int)call->arguments[0],
					       (int)from_path[3], call->number },
			(char **)from_path[2]);
}

typedef int exec_function(const char *path, char *const argv[], char *const environment[]);

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
		     bool ends_with_environment)
{
	size_t count = 0;
	va_list counting;
	va_copy(counting, rest);
	for (const char *argument = first; argument; argument = va_arg(counting, const char *))
		count++;
	va_end(counting);

	/* The child of vfork may not allocate. */
	char **argv = alloca((count + 1) * sizeof(*argv));
	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(rest, char *);
	return exec(path, argv, ends_with_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_EXEC(name, exec, ends_with_environment)                             \
	HT_EXPORT int name(const char *path, const char *first, ...)                    \
	{                                                                               \
		va_list rest;                                                           \
		va_start(rest, first);                                                  \
		int result = exec_list(exec, path, first, rest, ends_with_environment); \
		va_end(rest);                                                           \
		return result;                                                          \
	}

DEFINE_LIST_EXEC(execl, exec_path, false)
DEFINE_LIST_EXEC(execle, exec_path, true)
DEFINE_LIST_EXEC(execlp, exec_searching, false)
