#include "preload/launcher/attach/injected_call.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/proc/ptrace_stops.h"

enum {
	RED_ZONE = 128,
	DIRECTION_FLAG = 1 << 10,
	SCRATCH_BYTES = 1 << 20,
	SYSCALL_STOP = SIGTRAP | 0x80,
	SYSCALL_BYTES = 2,
	MOV_TO_EAX = 0xb8,
	/* Offsets and sizes in an XSAVE area, and the CPUID leaf that describes the rest. */
	SOFTWARE_BYTES_AT = 464,
	FEATURES_AT = 512,
	SMALLEST_XSAVE = 576,
	XSAVE_LEAF = 0xd,
	/* glibc sends this signal to make every thread repeat a setuid or the like. */
	SETXID_SIGNAL = 33,
};

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
#endif

/*
 * mov %rax, %rdi; mov $SYS_rt_sigreturn, %eax; syscall
 * The system call needs rax, so the function's result moves to rdi, where we read it.
 */
static const uint8_t trampoline[16] = { 0x48, 0x89, 0xc7, MOV_TO_EAX, SYS_rt_sigreturn,
					0,    0,    0,	  0x0f,	      0x05 };
enum {
	TRAMPOLINE_END = 10
};

/* What rt_sigreturn expects, with the stack pointer just above the return address. */
struct sigreturn_frame {
	uintptr_t return_address;
	ucontext_t context;
};

static bool wait_for_stop(struct ht_tracee *tracee, int *status)
{
	pid_t result;
	while ((result = waitpid(tracee->tid, status, __WALL)) < 0 && errno == EINTR)
		continue;
	tracee->is_lost = result < 0 || !WIFSTOPPED(*status);
	return !tracee->is_lost;
}

/* The signal that the thread was about to take, or 0. It is lost unless we pass it back. */
static long signal_to_deliver(int status)
{
	return ht_is_event_stop(status) || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

int ht_tracee_stop(struct ht_tracee *tracee, const struct ht_address_space *space, pid_t tid)
{
	*tracee = (struct ht_tracee){ .space = space, .tid = tid };
	/* Unlike PTRACE_ATTACH, this sends no SIGSTOP that the program could notice. */
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
		return errno == ESRCH ? EAGAIN : errno;
	int status;
	struct user_regs_struct *registers = &tracee->registers;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (!wait_for_stop(tracee, &status))
		return EAGAIN;
	bool has_registers = ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
	if (has_registers)
		ht_tracee_keep_call(tid, registers);
	/* SIGTRAP marks our own interrupt. After any other stop we let the thread go on. */
	if (has_registers && ht_is_event_stop(status) && WSTOPSIG(status) == SIGTRAP)
		return 0;
	if (ptrace(PTRACE_DETACH, tid, 0, signal_to_deliver(status)) != 0)
		/* It was killed, and its parent hears of that only after we have waited. */
		wait_for_stop(tracee, &status);
	return EAGAIN;
}

/*
 * The registers for the signal frame. rt_sigreturn does not restart an interrupted system call, so
 * we do as the kernel would: step back to the syscall instruction, with the call's number in rax.
 */
static struct user_regs_struct registers_to_resume(const struct ht_tracee *tracee)
{
	struct user_regs_struct registers = tracee->registers;
	long error = (long)registers.orig_rax < 0 ? 0 : -(long)registers.rax;
	if (error != HT_ERESTARTSYS && error != HT_ERESTARTNOINTR && error != HT_ERESTARTNOHAND &&
	    error != HT_ERESTART_RESTARTBLOCK)
		return registers;
	registers.rip -= SYSCALL_BYTES;
	registers.rax = registers.orig_rax;

	/*
	 * A sleep that has been stopped before is in restart_syscall, which fails with EINTR after
	 * rt_sigreturn. The original number is in the "mov $N, %eax" before the instruction.
	 */
	uint8_t load[5];
	if (registers.rax == SYS_restart_syscall &&
	    ht_remote_read(tracee->space->memory, registers.rip - sizeof(load), load,
			   sizeof(load)) &&
	    load[0] == MOV_TO_EAX && !load[3] && !load[4])
		registers.rax = load[1] | (unsigned)load[2] << 8;
	return registers;
}

/*
 * Writes the XSAVE area below *top, and lowers *top. ptrace reports room for every feature of the
 * processor, but rt_sigreturn restores only x87 and SSE from an area that is larger than this
 * thread may use (as with AMX). So we cut it after the last feature in use, and add the size and
 * the two magic numbers that the kernel checks.
 */
static bool write_vector_state(const struct ht_tracee *tracee, uintptr_t *top)
{
	struct _fpx_sw_bytes description = { FP_XSTATE_MAGIC1, .xstate_size = SMALLEST_XSAVE };
	memcpy(&description.xstate_bv, tracee->vector_state + FEATURES_AT, sizeof(uint64_t));
	description.xstate_bv |= 3; /* x87 and SSE */
	for (unsigned feature = 2; feature < 64; feature++) {
		unsigned size, offset, unused;
		if ((description.xstate_bv >> feature & 1) &&
		    __get_cpuid_count(XSAVE_LEAF, feature, &size, &offset, &unused, &unused) &&
		    offset + size > description.xstate_size)
			description.xstate_size = offset + size;
	}
	const uint32_t end_mark = FP_XSTATE_MAGIC2, size = description.xstate_size;
	description.extended_size = size + sizeof(end_mark);
	*top = (*top - description.extended_size) & ~(uintptr_t)63;
	return size <= tracee->vector_size &&
	       ht_remote_write(tracee->space->memory, *top, tracee->vector_state, size) &&
	       ht_remote_write(tracee->space->memory, *top + SOFTWARE_BYTES_AT, &description,
			       sizeof(description)) &&
	       ht_remote_write(tracee->space->memory, *top + size, &end_mark, sizeof(end_mark));
}

/* Writes a signal frame below `top`, and makes it the one that later calls return to. */
static bool write_frame(struct ht_tracee *tracee, uintptr_t top)
{
	if (!write_vector_state(tracee, &top))
		return false;
	const struct user_regs_struct r = registers_to_resume(tracee);
	const unsigned long long general[NGREG] = {
		[REG_R8] = r.r8,
		[REG_R9] = r.r9,
		[REG_R10] = r.r10,
		[REG_R11] = r.r11,
		[REG_R12] = r.r12,
		[REG_R13] = r.r13,
		[REG_R14] = r.r14,
		[REG_R15] = r.r15,
		[REG_RDI] = r.rdi,
		[REG_RSI] = r.rsi,
		[REG_RBP] = r.rbp,
		[REG_RBX] = r.rbx,
		[REG_RDX] = r.rdx,
		[REG_RAX] = r.rax,
		[REG_RCX] = r.rcx,
		[REG_RSP] = r.rsp,
		[REG_RIP] = r.rip,
		[REG_EFL] = r.eflags,
		[REG_CSGSFS] = r.cs | r.ss << 48,
	};
	struct sigreturn_frame frame = { .return_address = tracee->trampoline };
	memcpy(frame.context.uc_mcontext.gregs, general, sizeof(general));
	memcpy(&frame.context.uc_sigmask, &tracee->signal_mask, sizeof(tracee->signal_mask));
	frame.context.uc_mcontext.fpregs = (void *)top;
	/*
	 * rt_sigreturn also sets the alternate signal stack, which we do not know. It silently
	 * skips that step for this invalid pair of flags.
	 */
	frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;

	uintptr_t address = ((top - sizeof(frame)) & ~(uintptr_t)15) - sizeof(frame.return_address);
	if (!ht_remote_write(tracee->space->memory, address, &frame, sizeof(frame)))
		return false;
	tracee->frame = address;
	return true;
}

/* PTRACE_POKETEXT can write to read-only code. The trampoline stays there for good. */
static bool write_trampoline(const struct ht_tracee *tracee)
{
	for (size_t at = 0; at < sizeof(trampoline); at += sizeof(long)) {
		long word;
		memcpy(&word, trampoline + at, sizeof(word));
		if (ptrace(PTRACE_POKETEXT, tracee->tid, tracee->trampoline + at, word) != 0)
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
	    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask) != 0)
		return;
	mask &= ~bit;
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
}

/* Runs the tracee from one system call to the next, until it enters the trampoline's. */
static bool run_to_trampoline(struct ht_tracee *tracee, struct user_regs_struct *registers)
{
	for (int status = 0;;) {
		ptrace(PTRACE_SYSCALL, tracee->tid, 0, signal_to_deliver(status));
		if (!wait_for_stop(tracee, &status))
			return false;
		/* The thread stops at both ends of a system call. On entry, rax is -ENOSYS. */
		if (WSTOPSIG(status) != SYSCALL_STOP ||
		    ptrace(PTRACE_GETREGS, tracee->tid, 0, registers) != 0 ||
		    (long)registers->rax != -ENOSYS)
			continue;
		if (registers->rip == tracee->trampoline + TRAMPOLINE_END)
			return true;
		/* The shim blocks all signals itself, so we repeat this whenever it may wait. */
		if (registers->orig_rax == SYS_futex)
			unblock_setxid(tracee);
		if (tracee->watcher.on_entry)
			tracee->watcher.on_entry(tracee->watcher.context, registers);
	}
}

/*
 * The tracee is about to make rt_sigreturn, which would make the kernel forget how much of an
 * interrupted sleep is left. We turn that call into a harmless getpid and interrupt the thread
 * again. That is the kind of stop that it began in, so once its registers are back, the kernel
 * restarts its own system call as usual. If we die in between, it runs the trampoline again.
 */
static bool stop_instead_of_returning(struct ht_tracee *tracee, struct user_regs_struct registers)
{
	registers.orig_rax = SYS_getpid;
	registers.rip = tracee->trampoline;
	ptrace(PTRACE_SETREGS, tracee->tid, 0, &registers);
	int status = 0;
	do {
		ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
		ptrace(PTRACE_CONT, tracee->tid, 0, signal_to_deliver(status));
	} while (wait_for_stop(tracee, &status) && !ht_is_event_stop(status));
	return !tracee->is_lost;
}

bool ht_tracee_call(struct ht_tracee *tracee, uintptr_t function,
		    const uintptr_t arguments[static 6], uintptr_t *result)
{
	if (tracee->is_lost)
		return false;
	struct user_regs_struct registers = tracee->registers;
	registers.rip = function;
	registers.rsp = tracee->frame;
	registers.rdi = arguments[0];
	registers.rsi = arguments[1];
	registers.rdx = arguments[2];
	registers.rcx = arguments[3];
	registers.r8 = arguments[4];
	registers.r9 = arguments[5];
	registers.rax = 0;
	/* This tells the kernel that there is no system call to restart. */
	registers.orig_rax = (unsigned long)-1;
	registers.eflags &= ~(unsigned long)DIRECTION_FLAG;

	/* Registers first: if we died with only the mask set, nothing would restore it. */
	uint64_t everything = UINT64_MAX;
	tracee->has_called = true;
	ptrace(PTRACE_SETREGS, tracee->tid, 0, &registers);
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(everything), &everything);
	if (!run_to_trampoline(tracee, &registers))
		return false;
	*result = registers.rdi;
	return stop_instead_of_returning(tracee, registers);
}

static uintptr_t in_libc(const struct ht_tracee *tracee, const char *name)
{
	return ht_remote_elf_symbol(tracee->space->libc, name).address;
}

/*
 * Uses syscall(3), since the program may have hooked mmap. Returns UINTPTR_MAX on failure. The
 * system call's sixth argument comes from the stack, where it is uc_flags, which is 0.
 */
static uintptr_t make_syscall(struct ht_tracee *tracee, const uintptr_t arguments[static 6])
{
	uintptr_t function = in_libc(tracee, "syscall"), result;
	return function && ht_tracee_call(tracee, function, arguments, &result) ? result
										: UINTPTR_MAX;
}

static bool save_state(struct ht_tracee *tracee)
{
	struct iovec vectors = { tracee->vector_state, sizeof(tracee->vector_state) };
	bool saved = ptrace(PTRACE_GETREGSET, tracee->tid, NT_X86_XSTATE, &vectors) == 0 &&
		     ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(tracee->signal_mask),
			    &tracee->signal_mask) == 0;
	tracee->vector_size = vectors.iov_len;
	return saved;
}

/*
 * A thread that is interrupted inside a restartable sequence (rseq) must resume at the sequence's
 * abort handler. The kernel sees to that only if the thread's next instruction is in the sequence,
 * which it is not during an injected call, so we move the saved rip ourselves.
 */
static void abort_rseq(struct ht_tracee *tracee)
{
	struct {
		uint64_t area;
		uint32_t rest[4];
	} registered;
	uint64_t current;
	struct rseq_cs sequence;
	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(registered), &registered) >
		    0 &&
	    registered.area &&
	    ht_remote_read(tracee->space->memory, registered.area + offsetof(struct rseq, rseq_cs),
			   &current, sizeof(current)) &&
	    current &&
	    ht_remote_read(tracee->space->memory, current, &sequence, sizeof(sequence)) &&
	    tracee->registers.rip - sequence.start_ip < sequence.post_commit_offset)
		tracee->registers.rip = sequence.abort_ip;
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
	tracee->trampoline = ht_find_code_padding(tracee->space, sizeof(trampoline));
	if (!tracee->trampoline || !errno_location)
		return ht_error_create("its C library has no room for the code that we need");
	abort_rseq(tracee);
	if (!save_state(tracee) || !write_frame(tracee, tracee->registers.rsp - RED_ZONE) ||
	    !write_trampoline(tracee))
		return ht_error_from_errno(errno, "cannot save the state of thread %d",
					   tracee->tid);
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
	if (tracee->is_lost)
		return;
	if (tracee->has_called) {
		struct iovec vectors = { tracee->vector_state, tracee->vector_size };
		ht_remote_write(tracee->space->memory, tracee->errno_address, &tracee->saved_errno,
				sizeof(int));
		if (tracee->dlerror_address)
			ht_remote_write(tracee->space->memory, tracee->dlerror_address,
					&tracee->saved_dlerror, sizeof(uintptr_t));
		ptrace(PTRACE_SETREGSET, tracee->tid, NT_X86_XSTATE, &vectors);
		ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(tracee->signal_mask),
		       &tracee->signal_mask);
		ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->registers);
	}
	int status;
	if (ptrace(PTRACE_DETACH, tracee->tid, 0, 0) != 0)
		wait_for_stop(tracee, &status);
}
