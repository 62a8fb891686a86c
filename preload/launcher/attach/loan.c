#include "preload/launcher/attach/loan.h"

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

#include "preload/launcher/attach/syscalls.h"

enum {
	RED_ZONE = 128,
	DIRECTION_FLAG = 1 << 10,
	STACK_BYTES = 1 << 20,
	SYSCALL_STOP = SIGTRAP | 0x80,
	SYSCALL_BYTES = 2,
	MOV_TO_EAX = 0xb8,
	/* The XSAVE layout. */
	SOFTWARE_BYTES_AT = 464,
	FEATURES_AT = 512,
	SMALLEST_XSAVE = 576,
	XSAVE_LEAF = 0xd,
	/* With this, glibc has every thread repeat a change of user or group. */
	SETXID_SIGNAL = 33,
};

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
#endif

/* mov %rax, %rdi; mov $SYS_rt_sigreturn, %eax; syscall */
static const uint8_t trampoline[16] = { 0x48, 0x89, 0xc7, MOV_TO_EAX, SYS_rt_sigreturn,
					0,    0,    0,	  0x0f,	      0x05 };
enum {
	TRAMPOLINE_END = 10
};

struct signal_frame {
	uintptr_t return_address;
	ucontext_t context;
};

static bool wait_for_stop(struct ht_loan *loan, int *status)
{
	pid_t result;
	while ((result = waitpid(loan->tid, status, __WALL)) < 0 && errno == EINTR)
		continue;
	loan->is_lost = result < 0 || !WIFSTOPPED(*status);
	return !loan->is_lost;
}

static bool is_event_stop(int status)
{
	return status >> 16 == PTRACE_EVENT_STOP;
}

/* The signal that the thread was about to take when it stopped, or 0. */
static long signal_in(int status)
{
	return is_event_stop(status) || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

int ht_loan_stop(struct ht_loan *loan, const struct ht_space *space, pid_t tid)
{
	*loan = (struct ht_loan){ .space = space, .tid = tid };
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0)
		return errno == ESRCH ? EAGAIN : errno;
	int status;
	struct user_regs_struct *registers = &loan->registers;
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
	if (!wait_for_stop(loan, &status))
		return EAGAIN;
	bool has_registers = ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;

	/* With this mark the call fails only if a handler runs, as it would have without us. */
	if (has_registers && (long)registers->rax == -EINTR &&
	    ht_syscall_needs_restarting((long)registers->orig_rax)) {
		registers->rax = (unsigned long)-HT_ERESTARTNOHAND;
		ptrace(PTRACE_SETREGS, tid, 0, registers);
	}
	if (has_registers && is_event_stop(status) && WSTOPSIG(status) == SIGTRAP)
		return 0;
	if (ptrace(PTRACE_DETACH, tid, 0, signal_in(status)) != 0)
		wait_for_stop(loan, &status); /* It was killed, and its parent waits for us. */
	return EAGAIN;
}

/* rt_sigreturn restarts nothing, so its frame must lead back to the system call itself. */
static struct user_regs_struct registers_to_resume(const struct ht_loan *loan)
{
	struct user_regs_struct registers = loan->registers;
	long error = (long)registers.orig_rax < 0 ? 0 : -(long)registers.rax;
	if (error != HT_ERESTARTSYS && error != HT_ERESTARTNOINTR && error != HT_ERESTARTNOHAND &&
	    error != HT_ERESTART_RESTARTBLOCK)
		return registers;
	registers.rip -= SYSCALL_BYTES;
	registers.rax = registers.orig_rax;

	/* After an earlier stop, only the preceding instruction still knows the call's number. */
	uint8_t load[5];
	if (registers.rax == SYS_restart_syscall &&
	    ht_space_read(loan->space, registers.rip - sizeof(load), load, sizeof(load)) &&
	    load[0] == MOV_TO_EAX && !load[3] && !load[4])
		registers.rax = load[1] | (unsigned)load[2] << 8;
	return registers;
}

/* ptrace gives room for every feature of the processor; a signal frame may hold only the used. */
static bool write_vector_state(const struct ht_loan *loan, uintptr_t *top)
{
	struct _fpx_sw_bytes description = { FP_XSTATE_MAGIC1, .xstate_size = SMALLEST_XSAVE };
	memcpy(&description.xstate_bv, loan->vector_state + FEATURES_AT, sizeof(uint64_t));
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
	return size <= loan->vector_size &&
	       ht_space_write(loan->space, *top, loan->vector_state, size) &&
	       ht_space_write(loan->space, *top + SOFTWARE_BYTES_AT, &description,
			      sizeof(description)) &&
	       ht_space_write(loan->space, *top + size, &end_mark, sizeof(end_mark));
}

/* Puts a frame below `top`, for the calls that follow. */
static bool write_frame(struct ht_loan *loan, uintptr_t top)
{
	if (!write_vector_state(loan, &top))
		return false;
	const struct user_regs_struct r = registers_to_resume(loan);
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
	struct signal_frame frame = { .return_address = loan->trampoline };
	memcpy(frame.context.uc_mcontext.gregs, general, sizeof(general));
	memcpy(&frame.context.uc_sigmask, &loan->signal_mask, sizeof(loan->signal_mask));
	frame.context.uc_mcontext.fpregs = (void *)top;
	/* The kernel rejects these flags without a word, which leaves the signal stack as it is. */
	frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;

	uintptr_t address = ((top - sizeof(frame)) & ~(uintptr_t)15) - sizeof(frame.return_address);
	if (!ht_space_write(loan->space, address, &frame, sizeof(frame)))
		return false;
	loan->frame = address;
	return true;
}

static bool write_trampoline(const struct ht_loan *loan)
{
	for (size_t at = 0; at < sizeof(trampoline); at += sizeof(long)) {
		long word;
		memcpy(&word, trampoline + at, sizeof(word));
		if (ptrace(PTRACE_POKETEXT, loan->tid, loan->trampoline + at, word) != 0)
			return false;
	}
	return true;
}

/* A thread in setuid holds a lock that the loader needs, until all have taken its signal. */
static void admit_setxid(const struct ht_loan *loan)
{
	uint64_t mask, bit = (uint64_t)1 << (SETXID_SIGNAL - 1);
	if (loan->signal_mask & bit ||
	    ptrace(PTRACE_GETSIGMASK, loan->tid, sizeof(mask), &mask) != 0)
		return;
	mask &= ~bit;
	ptrace(PTRACE_SETSIGMASK, loan->tid, sizeof(mask), &mask);
}

static bool run_to_trampoline(struct ht_loan *loan, struct user_regs_struct *registers)
{
	for (int status = 0;;) {
		ptrace(PTRACE_SYSCALL, loan->tid, 0, signal_in(status));
		if (!wait_for_stop(loan, &status))
			return false;
		if (WSTOPSIG(status) != SYSCALL_STOP ||
		    ptrace(PTRACE_GETREGS, loan->tid, 0, registers) != 0 ||
		    (long)registers->rax != -ENOSYS)
			continue;
		if (registers->rip == loan->trampoline + TRAMPOLINE_END)
			return true;
		/* At each wait, since the shim blocks all signals again. */
		if (registers->orig_rax == SYS_futex)
			admit_setxid(loan);
		if (loan->watcher.see)
			loan->watcher.see(loan->watcher.context, registers);
	}
}

/*
 * Trades rt_sigreturn, which would forget how much of a sleep is left, for the kind of stop that
 * the loan began in. From there the kernel itself restarts or interrupts the thread's own call.
 */
static bool stop_instead_of_returning(struct ht_loan *loan, struct user_regs_struct registers)
{
	registers.orig_rax = SYS_getpid;
	registers.rip = loan->trampoline;
	ptrace(PTRACE_SETREGS, loan->tid, 0, &registers);
	int status = 0;
	do {
		ptrace(PTRACE_INTERRUPT, loan->tid, 0, 0);
		ptrace(PTRACE_CONT, loan->tid, 0, signal_in(status));
	} while (wait_for_stop(loan, &status) && !is_event_stop(status));
	return !loan->is_lost;
}

bool ht_loan_call(struct ht_loan *loan, uintptr_t function, const uintptr_t arguments[static 6],
		  uintptr_t *result)
{
	if (loan->is_lost)
		return false;
	struct user_regs_struct registers = loan->registers;
	registers.rip = function;
	registers.rsp = loan->frame;
	registers.rdi = arguments[0];
	registers.rsi = arguments[1];
	registers.rdx = arguments[2];
	registers.rcx = arguments[3];
	registers.r8 = arguments[4];
	registers.r9 = arguments[5];
	registers.rax = 0;
	registers.orig_rax = (unsigned long)-1;
	registers.eflags &= ~(unsigned long)DIRECTION_FLAG;

	/* In this order, so that the frame is in use before there is a mask to restore. */
	uint64_t everything = UINT64_MAX;
	loan->has_called = true;
	ptrace(PTRACE_SETREGS, loan->tid, 0, &registers);
	ptrace(PTRACE_SETSIGMASK, loan->tid, sizeof(everything), &everything);
	if (!run_to_trampoline(loan, &registers))
		return false;
	*result = registers.rdi;
	return stop_instead_of_returning(loan, registers);
}

static uintptr_t in_libc(const struct ht_loan *loan, const char *name)
{
	return ht_space_symbol(loan->space, loan->space->libc, name).start;
}

/* Past any hooks on mmap. The seventh argument is the frame's first word, which is 0. */
static uintptr_t make_syscall(struct ht_loan *loan, const uintptr_t arguments[static 6])
{
	uintptr_t function = in_libc(loan, "syscall"), result;
	return function && ht_loan_call(loan, function, arguments, &result) ? result : UINTPTR_MAX;
}

static bool save_state(struct ht_loan *loan)
{
	struct iovec vectors = { loan->vector_state, sizeof(loan->vector_state) };
	bool saved = ptrace(PTRACE_GETREGSET, loan->tid, NT_X86_XSTATE, &vectors) == 0 &&
		     ptrace(PTRACE_GETSIGMASK, loan->tid, sizeof(loan->signal_mask),
			    &loan->signal_mask) == 0;
	loan->vector_size = vectors.iov_len;
	return saved;
}

/* The kernel would abort a restartable sequence, but forgets it once the thread runs elsewhere. */
static void abort_sequence(struct ht_loan *loan)
{
	struct {
		uint64_t area;
		uint32_t rest[4];
	} registered;
	uint64_t current;
	struct rseq_cs sequence;
	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, loan->tid, sizeof(registered), &registered) > 0 &&
	    registered.area &&
	    ht_space_read(loan->space, registered.area + offsetof(struct rseq, rseq_cs), &current,
			  sizeof(current)) &&
	    current && ht_space_read(loan->space, current, &sequence, sizeof(sequence)) &&
	    loan->registers.rip - sequence.start_ip < sequence.post_commit_offset)
		loan->registers.rip = sequence.abort_ip;
}

/* Any call of the loader's frees the last error, which the program may yet ask for or be using. */
static void set_dlerror_aside(struct ht_loan *loan)
{
	/* Both are thread-local, so their symbols tell only how far apart they are. */
	uintptr_t result = in_libc(loan, "__libc_dlerror_result"), known = in_libc(loan, "errno");
	uintptr_t address = loan->errno_address + (result - known), none = 0;
	if (result && known &&
	    ht_space_read(loan->space, address, &loan->saved_dlerror, sizeof(uintptr_t)) &&
	    loan->saved_dlerror && ht_space_write(loan->space, address, &none, sizeof(none)))
		loan->dlerror_address = address;
}

struct ht_error *ht_loan_begin(struct ht_loan *loan)
{
	uintptr_t errno_location = in_libc(loan, "__errno_location");
	loan->trampoline = ht_space_spare_code(loan->space, sizeof(trampoline));
	if (!loan->trampoline || !errno_location)
		return ht_error_create("its C library has no room for the code that we need");
	abort_sequence(loan);
	if (!save_state(loan) || !write_frame(loan, loan->registers.rsp - RED_ZONE) ||
	    !write_trampoline(loan))
		return ht_error_from_errno(errno, "cannot save the state of thread %d", loan->tid);
	loan->own_frame = loan->frame;

	if (!ht_loan_call(loan, errno_location, (uintptr_t[6]){ 0 }, &loan->errno_address) ||
	    !ht_space_read(loan->space, loan->errno_address, &loan->saved_errno, sizeof(int)))
		return ht_error_create("it has ended");
	set_dlerror_aside(loan);
	/* The loader needs more stack than the thread may have left. */
	uintptr_t stack =
		make_syscall(loan, (uintptr_t[6]){ SYS_mmap, 0, STACK_BYTES, PROT_READ | PROT_WRITE,
						   MAP_PRIVATE | MAP_ANONYMOUS, (uintptr_t)-1 });
	if (stack == UINTPTR_MAX)
		return ht_error_create(loan->is_lost ? "it has ended"
						     : "it is out of memory (see its ulimit -v)");
	loan->stack = stack;
	loan->data = stack + STACK_BYTES - HT_LOAN_DATA_BYTES;
	return write_frame(loan, loan->data) ? NULL : ht_error_create("it has ended");
}

void ht_loan_end(struct ht_loan *loan)
{
	loan->frame = loan->own_frame;
	if (loan->stack)
		make_syscall(loan, (uintptr_t[6]){ SYS_munmap, loan->stack, STACK_BYTES });
	if (loan->is_lost)
		return;
	if (loan->has_called) {
		struct iovec vectors = { loan->vector_state, loan->vector_size };
		ht_space_write(loan->space, loan->errno_address, &loan->saved_errno, sizeof(int));
		if (loan->dlerror_address)
			ht_space_write(loan->space, loan->dlerror_address, &loan->saved_dlerror,
				       sizeof(uintptr_t));
		ptrace(PTRACE_SETREGSET, loan->tid, NT_X86_XSTATE, &vectors);
		ptrace(PTRACE_SETSIGMASK, loan->tid, sizeof(loan->signal_mask), &loan->signal_mask);
		ptrace(PTRACE_SETREGS, loan->tid, 0, &loan->registers);
	}
	int status;
	if (ptrace(PTRACE_DETACH, loan->tid, 0, 0) != 0)
		wait_for_stop(loan, &status);
}
