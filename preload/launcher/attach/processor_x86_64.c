#include <cpuid.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/base/compiler.h"
#include "preload/launcher/attach/processor.h"
#include "preload/launcher/attach/remote_memory.h"

enum {
	DIRECTION_FLAG = 1 << 10,
	SYSCALL_BYTES = 2,
	/* Offsets and sizes in an XSAVE area, and the CPUID leaf that describes the rest. */
	SOFTWARE_BYTES_AT = 464,
	FEATURES_AT = 512,
	SMALLEST_XSAVE = 576,
	XSAVE_LEAF = 0xd,
};

/* What rt_sigreturn expects, with the stack pointer just above the return address. */
struct sigreturn_frame {
	uintptr_t return_address;
	ucontext_t context;
};

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == 40 &&
		       offsetof(ucontext_t, uc_mcontext.fpregs) == 224 &&
		       offsetof(ucontext_t, uc_sigmask) == 296,
	       "the trampoline has these offsets");

bool ht_processor_allows_calls(pid_t tid)
{
	(void)tid;
	return true;
}

bool ht_save_vector_state(pid_t tid, struct ht_vector_state *state)
{
	state->size = ht_get_registers(tid, NT_X86_XSTATE, state->bytes, sizeof(state->bytes));
	return state->size;
}

void ht_restore_vector_state(pid_t tid, const struct ht_vector_state *state)
{
	ht_set_registers(tid, NT_X86_XSTATE, state->bytes, state->size);
}

/* We do as the kernel would: step back to the syscall instruction, with a number in rax. */
static struct user_regs_struct registers_to_resume(const struct ht_thread_stop *stop)
{
	struct user_regs_struct registers = stop->registers;
	if (ht_is_restart_code(stop->result)) {
		registers.rip -= SYSCALL_BYTES;
		registers.rax = stop->result == -HT_ERESTART_RESTARTBLOCK ? SYS_restart_syscall
									  : registers.orig_rax;
	}
	return registers;
}

/*
 * Writes the XSAVE area below *top, and lowers *top. ptrace reports room for every feature of the
 * processor, but rt_sigreturn restores only x87 and SSE from an area that is larger than this
 * thread may use (as with AMX). So we cut it after the last feature in use, and add the size and
 * the two magic numbers that the kernel checks.
 */
static bool write_vector_state(int memory, const struct ht_vector_state *state, uintptr_t *top)
{
	struct _fpx_sw_bytes description = { FP_XSTATE_MAGIC1, .xstate_size = SMALLEST_XSAVE };
	memcpy(&description.xstate_bv, state->bytes + FEATURES_AT, sizeof(uint64_t));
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
	return size <= state->size && ht_remote_write(memory, *top, state->bytes, size) &&
	       ht_remote_write(memory, *top + SOFTWARE_BYTES_AT, &description,
			       sizeof(description)) &&
	       ht_remote_write(memory, *top + size, &end_mark, sizeof(end_mark));
}

uintptr_t ht_write_signal_frame(int memory, uintptr_t top, struct ht_frame_contents contents)
{
	if (!write_vector_state(memory, contents.vectors, &top))
		return 0;
	const struct user_regs_struct r = registers_to_resume(contents.stop);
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
	struct sigreturn_frame frame = { .return_address = contents.trampoline,
					 .context.uc_stack.ss_flags = HT_KEEP_SIGNAL_STACK };
	memcpy(frame.context.uc_mcontext.gregs, general, sizeof(general));
	memcpy(&frame.context.uc_sigmask, &contents.signal_mask, sizeof(contents.signal_mask));
	frame.context.uc_mcontext.fpregs = (void *)top;

	uintptr_t address = ((top - sizeof(frame)) & ~(uintptr_t)15) - sizeof(frame.return_address);
	return ht_remote_write(memory, address, &frame, sizeof(frame)) ? address : 0;
}

/* A seventh argument comes from the stack, where it is uc_flags. */
struct user_regs_struct ht_registers_for_call(const struct ht_thread_stop *stop,
					      struct ht_function_call call)
{
	struct user_regs_struct registers = stop->registers;
	registers.rip = call.function;
	registers.rsp = call.frame;
	registers.rdi = call.arguments[0];
	registers.rsi = call.arguments[1];
	registers.rdx = call.arguments[2];
	registers.rcx = call.arguments[3];
	registers.r8 = call.arguments[4];
	registers.r9 = call.arguments[5];
	registers.rax = 0;
	/* This tells the kernel that there is no system call to restart. */
	registers.orig_rax = (unsigned long)HT_NO_CALL;
	registers.eflags &= ~(unsigned long)DIRECTION_FLAG;
	return registers;
}

struct user_regs_struct ht_registers_after_system_call(const struct ht_thread_stop *stop)
{
	return stop->registers;
}

void ht_replace_system_call(pid_t tid, struct user_regs_struct registers, uintptr_t next)
{
	registers.orig_rax = SYS_getpid;
	registers.rip = next;
	ht_set_general_registers(tid, &registers);
}

uintptr_t ht_signature_bits(pid_t tid)
{
	(void)tid;
	return 0;
}

unsigned ht_dwarf_registers(const struct user_regs_struct *registers,
			    uint64_t values[static HT_MAX_DWARF_REGISTERS])
{
	const struct user_regs_struct r = *registers;
	const uint64_t ordered[] = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
				     r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip };
	memcpy(values, ordered, sizeof(ordered));
	return HT_COUNT(ordered);
}

uintptr_t ht_leaf_return_address(int memory, const struct user_regs_struct *registers)
{
	uintptr_t address;
	return HT_REMOTE_READ(memory, registers->rsp, address) ? address : 0;
}

bool ht_is_unmarked_signal_return(int memory, uintptr_t address)
{
	(void)memory, (void)address;
	return false;
}
