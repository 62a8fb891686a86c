#include "preload/shim/allocators/built_in/sandbox.h"

#include <errno.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "preload/shim/base/maps.h"
#include "preload/shim/base/system.h"
#include "preload/shim/elf/segments.h"
#include "preload/shim/leaks/disposable_child.h"

enum {
	/* A real entry point takes about 2 ms. The kernel's time varies more, so it gets more. */
	USER_LIMIT_MS = 30,
	TOTAL_LIMIT_MS = 500,
	TICK_MS = 4,
	/* A memset with a wild length could otherwise fill an arena, and exhaust the cgroup. */
	MAX_PAGE_FAULTS = 8192,
	NOT_CONFINED = 100,		/* An exit status. */
	LARGE_MAPPING_BYTES = 64 << 20, /* An arena of glibc's is no larger. */
	SURROUNDING_BYTES = 2 << 20,
	PRETENDED_TID = 1 << 22,
};

static const void *kept_memory;
static struct ht_maps_line kept_mapping;
static jmp_buf recovery;

/* Large anonymous memory is left out too, since copying its page tables is what a trial costs. */
static void drop_mapping(const struct ht_maps_line *line, void *has_failed)
{
	size_t size = line->end - line->start;
	struct dl_phdr_info owner;
	if ((uintptr_t)kept_memory - line->start < size)
		kept_mapping = *line;
	else if (line->is_shared)
		*(bool *)has_failed |= ht_syscall(SYS_munmap, line->start, size) != 0;
	else if (size > LARGE_MAPPING_BYTES && !*line->name &&
		 !ht_module_at((const void *)line->start, &owner))
		ht_syscall(SYS_madvise, line->start, size, MADV_DONTFORK);
}

static void keep_surroundings(const void *address)
{
	uintptr_t start = ((uintptr_t)address & -(uintptr_t)SURROUNDING_BYTES) - SURROUNDING_BYTES;
	ht_syscall(SYS_madvise, start, 3 * SURROUNDING_BYTES, MADV_DOFORK);
}

/*
 * A large mapping may hold what an allocator's first call needs: the stack, or the loader's tables.
 */
static void keep_what_is_needed(void)
{
	const void *thread_vector;
	__asm__("mov %%fs:8, %0" : "=r"(thread_vector));
	const void *const places[] = { __builtin_frame_address(0), &errno, thread_vector, environ };
	for (size_t i = 0; i < HT_COUNT(places); i++)
		keep_surroundings(places[i]);
	for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
		keep_surroundings(module);
}

bool ht_sandbox_prepare(const void *kept)
{
	/* The disposable child's own timer would take its waiting for a deadlock. */
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	ht_program_syscall(SYS_prctl, PR_SET_THP_DISABLE, 1); /* So that a fault is one page. */
	ht_program_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
	bool has_failed = false;
	kept_memory = kept;
	if (!ht_visit_mappings(drop_mapping, &has_failed) || has_failed || !kept_mapping.end)
		return false;
	keep_what_is_needed();
	return true;
}

/* With one thread, exit does what exit_group would. The program's own calls of that are trapped. */
static _Noreturn void end_copy(int status)
{
	ht_program_syscall(SYS_exit, status);
	__builtin_trap();
}

static void on_timeout(int number)
{
	(void)number;
	end_copy(0);
}

static void on_tick(int number)
{
	static unsigned ticks;
	struct rusage usage = { 0 };
	ht_program_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
	if (++ticks == TOTAL_LIMIT_MS / TICK_MS || usage.ru_minflt > MAX_PAGE_FAULTS)
		on_timeout(number);
}

static void on_crash(int number)
{
	(void)number;
	_longjmp(recovery, 1);
}

/* Stands in for the system calls that the filter has stopped. */
static void on_system_call(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	long operation = registers[REG_RSI] & FUTEX_CMD_MASK;
	switch (info->si_syscall) {
	case SYS_clone: /* jemalloc fails to start if it cannot create its background threads. */
	case SYS_clone3:
		registers[REG_RAX] = PRETENDED_TID;
		break;
	case SYS_rt_sigprocmask: /* These handlers must stay in force. */
	case SYS_rt_sigaction:
		registers[REG_RAX] = 0;
		break;
	case SYS_futex:
		if (operation != FUTEX_WAKE)
			on_crash(number);
		registers[REG_RAX] = 0;
		break;
	case SYS_exit_group:
	case SYS_tgkill:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_sched_yield:
		on_crash(number);
		break;
	default:
		registers[REG_RAX] = -ENOSYS;
	}
}

static bool take_over_signals(void)
{
	static const struct {
		int number;
		struct sigaction action;
	} handlers[] = {
		{ SIGSEGV, { .sa_handler = on_crash, .sa_flags = SA_NODEFER } },
		{ SIGBUS, { .sa_handler = on_crash, .sa_flags = SA_NODEFER } },
		{ SIGILL, { .sa_handler = on_crash, .sa_flags = SA_NODEFER } },
		{ SIGFPE, { .sa_handler = on_crash, .sa_flags = SA_NODEFER } },
		{ SIGTRAP, { .sa_handler = on_crash, .sa_flags = SA_NODEFER } },
		{ SIGSYS, { .sa_sigaction = on_system_call, .sa_flags = SA_NODEFER | SA_SIGINFO } },
		{ SIGVTALRM, { .sa_handler = on_timeout } },
		{ SIGPROF, { .sa_handler = on_tick } },
	};
	uint64_t blocked = UINT64_MAX;
	for (size_t i = 0; i < HT_COUNT(handlers); i++) {
		if (sigaction(handlers[i].number, &handlers[i].action, NULL) != 0)
			return false;
		blocked &= ~ht_signal_bit(handlers[i].number);
	}
	struct itimerval user = { .it_value.tv_usec = USER_LIMIT_MS * 1000L };
	struct itimerval ticks = { { .tv_usec = TICK_MS * 1000L }, { .tv_usec = TICK_MS * 1000L } };
	return ht_program_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL,
				  sizeof(blocked)) == 0 &&
	       setitimer(ITIMER_VIRTUAL, &user, NULL) == 0 &&
	       setitimer(ITIMER_PROF, &ticks, NULL) == 0;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW(name) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static bool install_filter(void)
{
	static struct sock_filter code[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
		LOAD(nr),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(brk),
		ALLOW(clock_gettime),
		ALLOW(getrandom),
		ALLOW(sched_getaffinity),
		ALLOW(getcpu),
		ALLOW(sysinfo),
		ALLOW(getrusage),
		ALLOW(rt_sigreturn),
		ALLOW(exit),
		BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
	};
	struct sock_fprog program = { HT_COUNT(code), code };
	return ht_program_syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1) == 0 &&
	       ht_program_syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static _Noreturn void run_copy(int (*test)(const void *argument), const void *argument)
{
	if (_setjmp(recovery) ||
	    ht_syscall(SYS_munmap, kept_mapping.start, kept_mapping.end - kept_mapping.start) !=
		    0 ||
	    ht_syscall(SYS_prctl, PR_SET_DUMPABLE, 0) != 0 || !take_over_signals() ||
	    !install_filter())
		end_copy(NOT_CONFINED);
	end_copy(test(argument));
}

int ht_sandbox_run(int (*test)(const void *argument), const void *argument)
{
	int status;
	ht_disposable_child_note_progress();
	long pid = ht_syscall(SYS_clone, CLONE_UNTRACED);
	if (pid == 0)
		run_copy(test, argument);
	if (pid < 0 || ht_syscall(SYS_wait4, pid, &status, __WALL, NULL) != pid)
		return HT_SANDBOX_FAILED;
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGSYS
			       ? 0
			       : HT_SANDBOX_FAILED;
	return WEXITSTATUS(status) == NOT_CONFINED ? HT_SANDBOX_FAILED : WEXITSTATUS(status);
}

bool ht_sandbox_attempt(bool (*attempt)(const void *argument), const void *argument)
{
	return !_setjmp(recovery) && attempt(argument);
}
