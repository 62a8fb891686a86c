#include "preload/launcher/attach/injected_call.h"

#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
	SCRATCH_BYTES = 1 << 20,
	/* glibc sends this signal to make every thread repeat a setuid or the like. */
	SETXID_SIGNAL = 33,
};

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
#endif

static size_t trampoline_offset(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)ht_trampolines;
}

static bool wait_for_stop(struct ht_tracee *tracee, int *status)
{
	pid_t result;
	while ((result = waitpid(tracee->stop.tid, status, __WALL)) < 0 && errno == EINTR)
		continue;
	tracee->is_lost = result < 0 || !WIFSTOPPED(*status);
	return !tracee->is_lost;
}

int ht_tracee_stop(struct ht_tracee *tracee, const struct ht_address_space *space, pid_t tid)
{
	*tracee = (struct ht_tracee){ .space = space };
	if (!ht_thread_interrupt(&tracee->stop, tid))
		return errno == ESRCH ? EAGAIN : errno;
	int status;
	do {
		if (!wait_for_stop(tracee, &status))
			return EAGAIN;
	} while (!ht_thread_has_stopped(&tracee->stop, status));
	/* After any other stop than our own we let the thread go on. */
	if (ht_is_interrupt_stop(status))
		return 0;
	if (ptrace(PTRACE_DETACH, tid, 0, ht_signal_to_deliver(status)) != 0)
		/* It was killed, and its parent hears of that only after we have waited. */
		wait_for_stop(tracee, &status);
	return EAGAIN;
}

/* Writes a signal frame below `top`, and makes it the one that later calls return to. */
static bool write_frame(struct ht_tracee *tracee, uintptr_t top)
{
	uintptr_t frame = ht_write_signal_frame(
		tracee->space->memory, top,
		(struct ht_frame_contents){ &tracee->stop, &tracee->vectors, tracee->signal_mask,
					    tracee->trampoline });
	if (frame)
		tracee->frame = frame;
	return frame;
}

/* PTRACE_POKETEXT can write to read-only code. The trampolines stay there for good. */
static bool write_trampolines(const struct ht_tracee *tracee, uintptr_t address)
{
	for (size_t at = 0; at < trampoline_offset(ht_trampolines_end); at += sizeof(long)) {
		long word;
		memcpy(&word, ht_trampolines + at, sizeof(word));
		if (ptrace(PTRACE_POKETEXT, tracee->stop.tid, address + at, word) != 0)
			return false;
	}
	return true;
}

/*
 * A thread in setuid holds a lock that dlopen needs, and waits until every other thread has handled
 * SETXID_SIGNAL. If the tracee kept that signal blocked, the two would deadlock.
 */
static void unblock_setxid(const struct ht_tracee *tracee)
{
	uint64_t mask, bit = (uint64_t)1 << (SETXID_SIGNAL - 1);
	if (tracee->signal_mask & bit ||
	    ptrace(PTRACE_GETSIGMASK, tracee->stop.tid, sizeof(mask), &mask) != 0)
		return;
	mask &= ~bit;
	ptrace(PTRACE_SETSIGMASK, tracee->stop.tid, sizeof(mask), &mask);
}

/* Runs the tracee to its next stop at either end of a system call. */
static bool run_to_system_call(struct ht_tracee *tracee)
{
	int status = 0;
	do
		ptrace(PTRACE_SYSCALL, tracee->stop.tid, 0, ht_signal_to_deliver(status));
	while (wait_for_stop(tracee, &status) && WSTOPSIG(status) != HT_SYSCALL_STOP);
	return !tracee->is_lost;
}

/*
 * Runs a function until the thread enters the trampoline's system call, which would restore it too
 * early. We turn that into a harmless getpid. If we die then, it runs the trampoline again.
 */
static bool run_function(struct ht_tracee *tracee, uintptr_t function,
			 const uintptr_t arguments[static 6], uintptr_t *result)
{
	if (tracee->is_lost)
		return false;
	struct user_regs_struct registers = ht_registers_for_call(
		&tracee->stop, (struct ht_function_call){ function, arguments, tracee->frame,
							  tracee->trampoline });
	/* Registers first: if we died with only the mask set, nothing would restore it. */
	uint64_t everything = UINT64_MAX;
	tracee->has_called = true;
	ht_set_general_registers(tracee->stop.tid, &registers);
	ptrace(PTRACE_SETSIGMASK, tracee->stop.tid, sizeof(everything), &everything);

	while (run_to_system_call(tracee)) {
		if (!ht_get_general_registers(tracee->stop.tid, &registers))
			continue;
		struct ht_thread_call call = ht_call_being_entered(&registers);
		if (call.number == HT_NO_CALL)
			continue;
		if (HT_PC_OF(registers) == tracee->trampoline + HT_TRAMPOLINE_FIRST_CALL_END) {
			*result = call.arguments[0];
			ht_replace_system_call(tracee->stop.tid, registers, tracee->trampoline);
			return true;
		}
		/* The shim blocks all signals itself, so we repeat this whenever it may wait. */
		if (call.number == SYS_futex || call.number == SYS_ppoll)
			unblock_setxid(tracee);
		if (tracee->watcher.on_entry)
			tracee->watcher.on_entry(tracee->watcher.context, &call);
	}
	return false;
}

/* Afterwards the thread is in the kind of stop that it began in, that for an interrupt. */
bool ht_tracee_call(struct ht_tracee *tracee, uintptr_t function,
		    const uintptr_t arguments[static 6], uintptr_t *result)
{
	if (!run_function(tracee, function, arguments, result))
		return false;
	int status = 0;
	do {
		ptrace(PTRACE_INTERRUPT, tracee->stop.tid, 0, 0);
		ptrace(PTRACE_CONT, tracee->stop.tid, 0, ht_signal_to_deliver(status));
	} while (wait_for_stop(tracee, &status) && !ht_is_event_stop(status));
	return !tracee->is_lost;
}

/*
 * Once the thread's registers are back, the kernel must restart its call as usual, or make it fail
 * if a signal has come meanwhile. Where a stop for an interrupt is too late for that, we go to the
 * end of a system call. Its first argument is the one that the kernel will put back.
 */
static void stop_before_restart(struct ht_tracee *tracee)
{
	uintptr_t ignored;
	if (HT_RESTART_PRECEDES_STOP && ht_is_restart_code(tracee->stop.result) &&
	    run_function(tracee, tracee->trampoline,
			 (uintptr_t[6]){ tracee->stop.call.arguments[0] }, &ignored))
		run_to_system_call(tracee);
}

static uintptr_t in_libc(const struct ht_tracee *tracee, const char *name)
{
	return ht_remote_elf_symbol(tracee->space->libc, name).address;
}

/* Uses syscall(3), since the program may have hooked mmap. Returns UINTPTR_MAX on failure. */
static uintptr_t make_syscall(struct ht_tracee *tracee, const uintptr_t arguments[static 6])
{
	uintptr_t function = in_libc(tracee, "syscall"), result;
	return function && ht_tracee_call(tracee, function, arguments, &result) ? result
										: UINTPTR_MAX;
}

static bool save_state(struct ht_tracee *tracee)
{
	return ht_save_vector_state(tracee->stop.tid, &tracee->vectors) &&
	       ptrace(PTRACE_GETSIGMASK, tracee->stop.tid, sizeof(tracee->signal_mask),
		      &tracee->signal_mask) == 0;
}

/*
 * A thread that is interrupted inside a restartable sequence (rseq) must resume at the sequence's
 * abort handler. The kernel sees to that only if the thread's next instruction is in the sequence,
 * which it is not during an injected call, so we move the saved address ourselves.
 */
static void abort_rseq(struct ht_tracee *tracee)
{
	struct {
		uint64_t area;
		uint32_t rest[4];
	} registered;
	uint64_t current;
	struct rseq_cs sequence;
	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->stop.tid, sizeof(registered),
		   &registered) > 0 &&
	    registered.area &&
	    ht_remote_read(tracee->space->memory, registered.area + offsetof(struct rseq, rseq_cs),
			   &current, sizeof(current)) &&
	    current &&
	    ht_remote_read(tracee->space->memory, current, &sequence, sizeof(sequence)) &&
	    HT_PC_OF(tracee->stop.registers) - sequence.start_ip < sequence.post_commit_offset)
		HT_PC_OF(tracee->stop.registers) = sequence.abort_ip;
}

/*
 * dlopen and dlsym free the thread's last dlerror message, which the program may still ask for or
 * be using. We hide it from them by clearing glibc's pointer to it until the release.
 */
static void set_dlerror_aside(struct ht_tracee *tracee)
{
	/* Both are thread-local, so their symbols give offsets, and errno's address the base. */
	uintptr_t result = in_libc(tracee, "__libc_dlerror_result"),
		  known = in_libc(tracee, "errno");
	uintptr_t address = tracee->errno_address + (result - known), none = 0;
	if (result && known &&
	    ht_remote_read(tracee->space->memory, address, &tracee->saved_dlerror,
			   sizeof(uintptr_t)) &&
	    tracee->saved_dlerror &&
	    ht_remote_write(tracee->space->memory, address, &none, sizeof(none)))
		tracee->dlerror_address = address;
}

struct ht_error *ht_tracee_prepare(struct ht_tracee *tracee)
{
	uintptr_t errno_location = in_libc(tracee, "__errno_location");
	uintptr_t room = ht_find_code_padding(tracee->space, trampoline_offset(ht_trampolines_end));
	if (!room || !errno_location)
		return ht_error_create("its C library has no room for the code that we need");
	bool is_sleeping = tracee->stop.result == -HT_ERESTART_RESTARTBLOCK;
	tracee->trampoline =
		room + trampoline_offset(is_sleeping ? ht_sleep_trampoline : ht_plain_trampoline);
	abort_rseq(tracee);
	if (!save_state(tracee) ||
	    !write_frame(tracee, HT_SP_OF(tracee->stop.registers) - HT_RED_ZONE) ||
	    !write_trampolines(tracee, room))
		return ht_error_from_errno(errno, "cannot save the state of thread %d",
					   tracee->stop.tid);
	tracee->own_frame = tracee->frame;

	if (!ht_tracee_call(tracee, errno_location, (uintptr_t[6]){ 0 }, &tracee->errno_address) ||
	    !ht_remote_read(tracee->space->memory, tracee->errno_address, &tracee->saved_errno,
			    sizeof(int)))
		return ht_error_create("it has ended");
	set_dlerror_aside(tracee);
	/* The loader needs more stack than the thread may have left. */
	uintptr_t scratch = make_syscall(
		tracee, (uintptr_t[6]){ SYS_mmap, 0, SCRATCH_BYTES, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, (uintptr_t)-1 });
	if (scratch == UINTPTR_MAX)
		return ht_error_create(tracee->is_lost ? "it has ended"
						       : "it is out of memory (see its ulimit -v)");
	tracee->scratch = scratch;
	tracee->data = scratch + SCRATCH_BYTES - HT_TRACEE_DATA_BYTES;
	return write_frame(tracee, tracee->data) ? NULL : ht_error_create("it has ended");
}

void ht_tracee_release(struct ht_tracee *tracee)
{
	tracee->frame = tracee->own_frame;
	if (tracee->scratch)
		make_syscall(tracee, (uintptr_t[6]){ SYS_munmap, tracee->scratch, SCRATCH_BYTES });
	if (tracee->has_called)
		stop_before_restart(tracee);
	if (tracee->is_lost)
		return;
	if (tracee->has_called) {
		struct user_regs_struct registers = ht_registers_after_system_call(&tracee->stop);
		ht_remote_write(tracee->space->memory, tracee->errno_address, &tracee->saved_errno,
				sizeof(int));
		if (tracee->dlerror_address)
			ht_remote_write(tracee->space->memory, tracee->dlerror_address,
					&tracee->saved_dlerror, sizeof(uintptr_t));
		ht_restore_vector_state(tracee->stop.tid, &tracee->vectors);
		ptrace(PTRACE_SETSIGMASK, tracee->stop.tid, sizeof(tracee->signal_mask),
		       &tracee->signal_mask);
		ht_set_general_registers(tracee->stop.tid, &registers);
	}
	int status;
	if (ptrace(PTRACE_DETACH, tracee->stop.tid, 0, 0) != 0)
		wait_for_stop(tracee, &status);
}
