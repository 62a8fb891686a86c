/*
 * Stops a thread with ptrace, so that a system call that it was in goes on unnoticed afterwards.
 * Call ht_thread_interrupt(), and then ht_thread_has_stopped() with each stop that waitpid reports,
 * until that returns true. Each processor has its own thread_stop_NAME.c.
 */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/proc/interrupted_calls.h"

#if !defined(__x86_64__) && !defined(__aarch64__)
#define HT_CAN_STOP_THREADS 0

struct ht_thread_stop {
	pid_t tid;
};
#else
#define HT_CAN_STOP_THREADS 1

#ifdef __x86_64__
#define HT_PC_OF(registers) ((registers).rip)
#define HT_SP_OF(registers) ((registers).rsp)
#define HT_RED_ZONE 128
#else
#define HT_PC_OF(registers) ((registers).pc)
#define HT_SP_OF(registers) ((registers).sp)
#define HT_RED_ZONE 0
#endif

enum {
	/* What WSTOPSIG gives at both ends of a system call, after PTRACE_SYSCALL. */
	HT_SYSCALL_STOP = SIGTRAP | 0x80
};

struct ht_thread_stop {
	pid_t tid;
	struct user_regs_struct registers;
	uintptr_t thread_pointer;
	struct ht_thread_call call; /* The one that it is leaving, if any. */
	long result;		    /* Of that call. It may be one of the codes for a restart. */

	/* Private, for arm64. */
	struct ht_thread_call blocked_in; /* Just before the interrupt. */
	uint64_t sleeps;		  /* By then. */
	bool is_repeating;
	bool is_rewound;
};

/*
 * Returns false, with errno set, if ptrace refuses. Unlike PTRACE_ATTACH, this sends no SIGSTOP
 * that the program could notice.
 */
bool ht_thread_interrupt(struct ht_thread_stop *stop, pid_t tid);
/* If not, there will be more to wait for: another stop, or the thread's end. */
bool ht_thread_has_stopped(struct ht_thread_stop *stop, int wait_status);
/* For the registers at an HT_SYSCALL_STOP. The number is HT_NO_CALL at the end of a call. */
struct ht_thread_call ht_call_being_entered(const struct user_regs_struct *registers);

/* Whether PTRACE_INTERRUPT or job control caused the stop, and not a signal or a system call. */
static inline bool ht_is_event_stop(int wait_status)
{
	return wait_status >> 16 == PTRACE_EVENT_STOP;
}

static inline bool ht_is_interrupt_stop(int wait_status)
{
	return ht_is_event_stop(wait_status) && WSTOPSIG(wait_status) == SIGTRAP;
}

/* The signal that the thread was about to take, or 0. It is lost unless we pass it back. */
static inline long ht_signal_to_deliver(int wait_status)
{
	int signal = WSTOPSIG(wait_status);
	return ht_is_event_stop(wait_status) || signal == HT_SYSCALL_STOP ? 0 : signal;
}

/* Reads one of a stopped thread's sets of registers, such as NT_PRSTATUS. Returns its size or 0. */
static inline size_t ht_get_registers(pid_t tid, long set, void *bytes, size_t size)
{
	struct iovec room = { bytes, size };
	return ptrace(PTRACE_GETREGSET, tid, set, &room) == 0 ? room.iov_len : 0;
}

static inline void ht_set_registers(pid_t tid, long set, const void *bytes, size_t size)
{
	ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ (void *)bytes, size });
}

static inline bool ht_get_general_registers(pid_t tid, struct user_regs_struct *registers)
{
	return ht_get_registers(tid, NT_PRSTATUS, registers, sizeof(*registers));
}

static inline void ht_set_general_registers(pid_t tid, const struct user_regs_struct *registers)
{
	ht_set_registers(tid, NT_PRSTATUS, registers, sizeof(*registers));
}
#endif
