/*
 * The kernel prepares the restart of a system call before it stops the thread, and forgets the
 * call's number and result. A call that fails with EINTR has lost its first argument too, since the
 * result is in x0. So we have the thread make its call again, with an interrupt pending, and watch:
 *
 *     interrupt  ->  entry to the call  ->  its end  ->  interrupt
 *                    number, arguments      result
 *
 * At the call's end its result can still be changed. If we die on the way, the thread carries on.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/proc/status.h"
#include "common/proc/thread_stop.h"

#define SVC 0xd4000001u

enum {
	INSTRUCTION_BYTES = 4,
	NUMBER = 8,
	/* While a thread is stopped in a system call, this register is 0 at the entry. */
	DIRECTION = 7
};

static struct ht_thread_call call_in(const struct user_regs_struct *registers)
{
	const unsigned long long *x = registers->regs;
	return (struct ht_thread_call){ (int)x[NUMBER], { x[0], x[1], x[2], x[3] } };
}

struct ht_thread_call ht_call_being_entered(const struct user_regs_struct *registers)
{
	return registers->regs[DIRECTION] ? (struct ht_thread_call){ .number = HT_NO_CALL }
					  : call_in(registers);
}

static uint64_t sleeps_of(pid_t tid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	return ht_proc_status_read(AT_FDCWD, path).sleeps;
}

bool ht_thread_interrupt(struct ht_thread_stop *stop, pid_t tid)
{
	*stop = (struct ht_thread_stop){ .tid = tid, .call.number = HT_NO_CALL };
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
		return false;
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
	stop->sleeps = sleeps_of(tid);
	stop->blocked_in = ht_read_blocked_call(AT_FDCWD, path);
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	return true;
}

static bool is_svc(pid_t tid, uintptr_t address)
{
	unsigned long pair = (unsigned long)ptrace(PTRACE_PEEKTEXT, tid, address & ~7ul, 0);
	return (uint32_t)(pair >> 8 * (address & INSTRUCTION_BYTES)) == SVC;
}

/*
 * Steps back before a call that our interrupt has made fail. Its first argument is the one that
 * /proc showed a moment before, provided that the others agree and that the thread has not gone to
 * sleep since, except for this stop. If in doubt, we leave the EINTR.
 */
static void rewind_failed_call(struct ht_thread_stop *stop)
{
	struct user_regs_struct *registers = &stop->registers;
	const struct ht_thread_call *seen = &stop->blocked_in;
	struct ht_thread_call call = call_in(registers);
	long result = (long)call.arguments[0];
	call.arguments[0] = seen->arguments[0];
	if (ht_result_without_stop(call.number, result) == result ||
	    memcmp(&call, seen, sizeof(call)) != 0 ||
	    !is_svc(stop->tid, registers->pc - INSTRUCTION_BYTES) ||
	    sleeps_of(stop->tid) != stop->sleeps + 1)
		return;
	registers->regs[0] = seen->arguments[0];
	registers->pc -= INSTRUCTION_BYTES;
	ht_set_general_registers(stop->tid, registers);
	stop->is_rewound = true;
}

static bool begin_repeating(struct ht_thread_stop *stop)
{
	rewind_failed_call(stop);
	struct ht_thread_call call = call_in(&stop->registers);
	stop->is_repeating = (ht_syscall_is_waiting(&call) || call.number == SYS_futex) &&
			     is_svc(stop->tid, stop->registers.pc);
	if (stop->is_repeating)
		ptrace(PTRACE_SYSCALL, stop->tid, 0, 0);
	return stop->is_repeating;
}

static void watch_call(struct ht_thread_stop *stop)
{
	struct user_regs_struct *registers = &stop->registers;
	bool is_entering = !registers->regs[DIRECTION];
	if (is_entering) {
		stop->call = call_in(registers);
	} else {
		stop->result = ht_result_without_stop(stop->call.number, (long)registers->regs[0]);
		registers->regs[0] = (unsigned long)stop->result;
		ht_set_general_registers(stop->tid, registers);
	}
	ptrace(PTRACE_INTERRUPT, stop->tid, 0, 0);
	ptrace(is_entering ? PTRACE_SYSCALL : PTRACE_CONT, stop->tid, 0, 0);
}

/* For a call that we have not seen repeated. */
static void describe_from_code(struct ht_thread_stop *stop)
{
	struct user_regs_struct *registers = &stop->registers;
	/* A signal has come first, and its handler must make the call fail. */
	if (stop->is_rewound) {
		registers->regs[0] = (unsigned long)-EINTR;
		registers->pc += INSTRUCTION_BYTES;
		ht_set_general_registers(stop->tid, registers);
	}
	if (is_svc(stop->tid, registers->pc - INSTRUCTION_BYTES)) {
		stop->call = call_in(registers);
		stop->result = (long)registers->regs[0];
	} else if (is_svc(stop->tid, registers->pc)) {
		stop->call = call_in(registers);
	}
}

bool ht_thread_has_stopped(struct ht_thread_stop *stop, int wait_status)
{
	if (!ht_get_general_registers(stop->tid, &stop->registers))
		return false;
	if (WSTOPSIG(wait_status) == HT_SYSCALL_STOP) {
		watch_call(stop);
		return false;
	}
	if (!stop->is_repeating && ht_is_interrupt_stop(wait_status) && begin_repeating(stop))
		return false;
	if (stop->call.number == HT_NO_CALL)
		describe_from_code(stop);
	return ht_get_registers(stop->tid, NT_ARM_TLS, &stop->thread_pointer,
				sizeof(stop->thread_pointer));
}
