/*
 * The exec hooks. They only tell the writer why the program is about to vanish. glibc's exec
 * functions call one another directly, so each needs a hook.
 */
#include <alloca.h>
#include <stdarg.h>

#include "preload/shim/base/real.h"
#include "preload/shim/lifecycle/exit.h"

static void before_exec(void)
{
	ht_expect_ending(HT_ENDING_KILLED, HT_ENDING_EXEC);
}

static int after_failed_exec(int result)
{
	ht_expect_ending(HT_ENDING_EXEC, HT_ENDING_KILLED);
	return result;
}

static int exec_path(const char *path, char *const argv[], char *const environment[])
{
	before_exec();
	return after_failed_exec(ht_real.execve(path, argv, environment));
}

static int exec_searching(const char *file, char *const argv[], char *const environment[])
{
	before_exec();
	return after_failed_exec(ht_real.execvpe(file, argv, environment));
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
	before_exec();
	return after_failed_exec(ht_real.fexecve(fd, argv, environment));
}

HT_EXPORT int execveat(int directory, const char *path, char *const argv[],
		       char *const environment[], int flags)
{
	before_exec();
	return after_failed_exec(ht_real.execveat(directory, path, argv, environment, flags));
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
