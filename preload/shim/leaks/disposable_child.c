#include "preload/shim/leaks/disposable_child.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "preload/protocol/call_trial.h"
#include "preload/shim/base/filters.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/transport/spawn.h"

enum {
	/*
	 * The child ends itself after CHILD_TICKS timer signals. These do not queue, so a child
	 * that merely gets little of a busy processor is not cut off.
	 */
	TICK_MS = 10,
	CHILD_TICKS = 50,
	IDLE_TICKS = 5, /* Or after this many in a row without work, as it waits for a lock. */
	LEAST_WORK_NS = 300000,
	PARENT_TICKS = 1000, /* Without progress, for a child that has lost its timer. */
};

struct disposable_child {
	_Atomic uint32_t is_done;    /* A futex. */
	_Atomic bool has_progressed; /* Since the parent last looked. */
	_Alignas(max_align_t) char shared[];
};

static struct disposable_child *own; /* Set only in the child. */

static _Noreturn void end_child(void)
{
	own->is_done = true;
	ht_futex_wake(&own->is_done);
	ht_syscall(SYS_exit_group, 0);
	__builtin_trap();
}

void ht_disposable_child_note_progress(void)
{
	own->has_progressed = true;
}

static bool has_worked_since_last_tick(void)
{
	static int64_t last_ns;
	struct timespec used = { 0 };
	if (ht_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &used) != 0)
		return true;
	int64_t before_ns = last_ns;
	last_ns = (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
	return last_ns - before_ns >= LEAST_WORK_NS;
}

static void on_signal(int number)
{
	static unsigned ticks, idle_ticks;
	idle_ticks = has_worked_since_last_tick() ? 0 : idle_ticks + 1;
	if (number != SIGALRM || ++ticks == CHILD_TICKS || idle_ticks == IDLE_TICKS)
		end_child();
}

/* The program's own handlers must not run: one might report a crash that it never had. */
static void take_over_signals(void)
{
	static const int numbers[] = { SIGALRM, SIGSEGV, SIGBUS,  SIGILL,
				       SIGFPE,	SIGABRT, SIGTRAP, SIGSYS };
	ht_signal_mask blocked = { ~ht_signal_bit(SIGKILL) }; /* As the kernel would give it. */
	for (size_t i = 0; i < HT_COUNT(numbers); i++)
		if (!sigaction(
			    numbers[i],
			    &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART },
			    NULL))
			blocked.bits &= ~ht_signal_bit(numbers[i]);
	ht_restore_signals(blocked);
	struct timeval tick = { .tv_usec = TICK_MS * 1000L };
	setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

static bool close_descriptors(void)
{
	struct rlimit limit;
	if (ht_syscall(SYS_close_range, 0, ~0u, 0) == 0)
		return true;
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return false;
	for (rlim_t fd = 0; fd < limit.rlim_cur; fd++)
		if (ht_syscall(SYS_close, fd) == -ENOSYS)
			return false;
	return true;
}

static _Noreturn void run_child(struct disposable_child *child, void (*work)(void *shared))
{
	own = child;
	ht_process.is_initialized = true; /* Or the first hook would start a session. */
	ht_session.finishing = 0;
	ht_session_give_up(NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 }); /* 1 also stops a dump to a pipe. */
	take_over_signals();
	if (close_descriptors())
		work(child->shared);
	end_child();
}

static void reap(long pid, struct disposable_child *child)
{
	for (int ticks = 0; ticks < PARENT_TICKS; ticks++) {
		ht_futex_wait(&child->is_done, false, TICK_MS);
		if (child->is_done)
			break;
		if (ht_syscall(SYS_wait4, pid, NULL, __WALL | WNOHANG, NULL) == pid)
			return;
		if (atomic_exchange(&child->has_progressed, false))
			ticks = 0;
	}
	if (child->is_done || ht_syscall(SYS_kill, pid, SIGKILL) == 0)
		ht_syscall(SYS_wait4, pid, NULL, __WALL, NULL);
}

static bool may_have_child(void)
{
	/* A filter that a bare system call installs passes our hooks by. */
	if (ht_may_be_sandboxed ||
	    (!ht_has_inherited_filter && ht_has_seccomp_filter(ht_unchecked_call)))
		return false;
	/* The first process of a new PID namespace takes the namespace with it when it ends. */
	return ht_syscall(SYS_wait4, ht_session.pid, NULL, __WALL | WNOHANG, NULL) == -ECHILD &&
	       !ht_children_get_other_namespace();
}

void ht_run_disposable_child(void (*work)(void *shared), void (*use)(const void *shared),
			     size_t size)
{
	if (!may_have_child())
		return;
	size += sizeof(struct disposable_child);
	long memory = ht_syscall(SYS_MAP, NULL, size, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (ht_failed(memory))
		return;
	struct disposable_child *child = (void *)memory;
	ht_signal_mask signals = ht_block_signals();
	/* Like fork, but with no exit signal. A debugger would take that for a new thread. */
	long pid = ht_syscall(SYS_clone, CLONE_UNTRACED);
	if (pid == 0)
		run_child(child, work);
	if (pid > 0)
		reap(pid, child);
	ht_restore_signals(signals);
	if (pid > 0)
		use(child->shared);
	ht_syscall(SYS_munmap, child, size);
}
