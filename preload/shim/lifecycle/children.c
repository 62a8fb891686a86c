#include "preload/shim/lifecycle/children.h"

#include <stdarg.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/versions.h"
#include "preload/shim/lifecycle/exit.h"
#include "preload/shim/transport/channel.h"

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *library);

static void count_children(int change)
{
	if (ht_is_traced())
		ht_control->children += (uint64_t)change;
}

/* Before the fork, because the parent in daemon() does not return. */
static void count_forked_child(void)
{
	count_children(1);
}

static void initialize_child(void)
{
	ht_initialize_process(true);
}

void ht_children_register(void)
{
	/* pthread_atfork would name our library, and lose the handlers when its destructors run. */
	__register_atfork(count_forked_child, NULL, initialize_child, NULL);
}

HT_EXPORT pid_t fork(void)
{
	ht_ensure_initialized();
	pid_t pid = ht_real.fork();
	if (pid < 0)
		count_children(-1);
	return pid;
}

HT_EXPORT pid_t _Fork(void)
{
	ht_ensure_initialized();
	pid_t pid = ht_real._Fork();
	if (pid == 0)
		initialize_child();
	count_children(pid > 0);
	return pid;
}

void *ht_before_vfork(void)
{
	count_children(1);
	return ht_real.vfork;
}

HT_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	va_list rest;
	va_start(rest, argument);
	pid_t *parent_tid = va_arg(rest, pid_t *);
	void *tls = va_arg(rest, void *);
	pid_t *child_tid = va_arg(rest, pid_t *);
	va_end(rest);

	ht_ensure_initialized();
	int pid = ht_real.clone(function, stack, flags, argument, parent_tid, tls, child_tid);
	count_children(pid > 0 && !(flags & CLONE_THREAD));
	return pid;
}

#define SPAWN_HOOK(hook, real)                                                               \
	HT_EXPORT __typeof__(posix_spawn) hook;                                              \
	int hook(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,    \
		 const posix_spawnattr_t *attributes, char *const argv[],                    \
		 char *const environment[])                                                  \
	{                                                                                    \
		ht_ensure_initialized();                                                     \
		int error = ht_real.real(pid, file, actions, attributes, argv, environment); \
		count_children(!error);                                                      \
		return error;                                                                \
	}

#ifdef HT_SPAWN_VERSION
SPAWN_HOOK(ht_posix_spawn, posix_spawn)
SPAWN_HOOK(ht_posix_spawnp, posix_spawnp)
SPAWN_HOOK(ht_old_posix_spawn, old_posix_spawn)
SPAWN_HOOK(ht_old_posix_spawnp, old_posix_spawnp)
HT_EXPORT_VERSION(ht_posix_spawn, "posix_spawn@@" HT_SPAWN_VERSION);
HT_EXPORT_VERSION(ht_posix_spawnp, "posix_spawnp@@" HT_SPAWN_VERSION);
HT_EXPORT_VERSION(ht_old_posix_spawn, "posix_spawn@" HT_FIRST_VERSION);
HT_EXPORT_VERSION(ht_old_posix_spawnp, "posix_spawnp@" HT_FIRST_VERSION);
#else
SPAWN_HOOK(posix_spawn, posix_spawn)
SPAWN_HOOK(posix_spawnp, posix_spawnp)
#endif

HT_EXPORT int system(const char *command)
{
	count_children(1);
	return ht_real.system(command);
}

HT_EXPORT FILE *popen(const char *command, const char *mode)
{
	ht_ensure_initialized();
	FILE *stream = ht_real.popen(command, mode);
	count_children(stream != NULL);
	return stream;
}

/* Its parent ends by an internal call of _exit, which bypasses our hook. */
HT_EXPORT int daemon(int keeps_directory, int keeps_streams)
{
	ht_expect_ending(HT_ENDING_KILLED, HT_ENDING_EXIT);
	int result = ht_real.daemon(keeps_directory, keeps_streams);
	ht_expect_ending(HT_ENDING_EXIT, HT_ENDING_KILLED);
	return result;
}
