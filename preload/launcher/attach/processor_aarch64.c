#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/launcher/attach/processor.h"
#include "preload/launcher/attach/remote_memory.h"

enum {
	INSTRUCTION_BYTES = 4,
	LINK = 30,
	/* Set in pstate just after an indirect branch, where BTI demands a landing pad. */
	BRANCH_TYPE = 3 << 10,
	/* Sets of registers that older headers lack. */
	STREAMING_SET = 0x40b,
	MATRIX_SET = 0x40c,
	GUARDED_STACK_SET = 0x410,
	HAS_SVE_REGISTERS = 1,
};

/* What the sets for SVE and SME begin with. Its kernel header clashes with glibc's. */
struct scalable_header {
	uint32_t size, max_size;
	uint16_t vector_bytes, max_vector_bytes, flags, unused;
};

/* What rt_sigreturn expects at the stack pointer. */
struct sigreturn_frame {
	siginfo_t info;
	ucontext_t context;
};

_Static_assert(offsetof(struct sigreturn_frame, context.uc_sigmask) == 168 &&
		       offsetof(struct sigreturn_frame, context.uc_mcontext.regs) == 312 &&
		       offsetof(struct sigreturn_frame, context.uc_mcontext.__reserved) == 592,
	       "the trampoline has these offsets");

/* The state is the 128-bit registers, and then the set for SVE if its registers are in use. */
static const size_t scalable_at = sizeof(struct user_fpsimd_struct);

static struct scalable_header header_of(pid_t tid, long set)
{
	struct scalable_header header = { 0 };
	ht_get_registers(tid, set, &header, sizeof(header));
	return header;
}

static size_t sve_record_bytes(struct scalable_header header)
{
	size_t size = SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(header.vector_bytes));
	return header.flags & HAS_SVE_REGISTERS ? (size + 15) & ~(size_t)15 : 0;
}

/* Our frame has room for vectors of up to 512 bits. Every system call ends the use of SVE. */
bool ht_processor_allows_calls(pid_t tid)
{
	uint64_t guarded_stack_features = 0;
	ht_get_registers(tid, GUARDED_STACK_SET, &guarded_stack_features, sizeof(uint64_t));
	size_t records = sizeof(struct fpsimd_context) + sizeof(struct _aarch64_ctx) +
			 sve_record_bytes(header_of(tid, NT_ARM_SVE));
	return !(guarded_stack_features & 1) && records <= sizeof((mcontext_t){ 0 }.__reserved) &&
	       !(header_of(tid, STREAMING_SET).flags & HAS_SVE_REGISTERS) &&
	       header_of(tid, MATRIX_SET).size <= sizeof(struct scalable_header);
}

bool ht_save_vector_state(pid_t tid, struct ht_vector_state *state)
{
	struct scalable_header header = header_of(tid, NT_ARM_SVE);
	size_t scalable_bytes = header.flags & HAS_SVE_REGISTERS ? header.size : 0;
	state->size = scalable_at + scalable_bytes;
	return state->size <= sizeof(state->bytes) &&
	       ht_get_registers(tid, NT_PRFPREG, state->bytes, scalable_at) &&
	       (!scalable_bytes ||
		ht_get_registers(tid, NT_ARM_SVE, state->bytes + scalable_at, scalable_bytes));
}

void ht_restore_vector_state(pid_t tid, const struct ht_vector_state *state)
{
	if (state->size > scalable_at)
		ht_set_registers(tid, NT_ARM_SVE, state->bytes + scalable_at,
				 state->size - scalable_at);
	else
		ht_set_registers(tid, NT_PRFPREG, state->bytes, scalable_at);
}

/* The zeros that follow the records end their list. */
static void write_vector_records(uint8_t *records, const struct ht_vector_state *state)
{
	struct user_fpsimd_struct saved;
	memcpy(&saved, state->bytes, sizeof(saved));
	struct fpsimd_context plain = { .head = { FPSIMD_MAGIC, sizeof(plain) },
					.fpsr = saved.fpsr,
					.fpcr = saved.fpcr };
	memcpy(plain.vregs, saved.vregs, sizeof(plain.vregs));
	memcpy(records, &plain, sizeof(plain));
	if (state->size == scalable_at)
		return;

	struct scalable_header header;
	memcpy(&header, state->bytes + scalable_at, sizeof(header));
	struct sve_context scalable = { .head = { SVE_MAGIC, (uint32_t)sve_record_bytes(header) },
					.vl = header.vector_bytes };
	memcpy(records + sizeof(plain), &scalable, sizeof(scalable));
	memcpy(records + sizeof(plain) + SVE_SIG_REGS_OFFSET,
	       state->bytes + scalable_at + sizeof(header),
	       SVE_SIG_REGS_SIZE(sve_vq_from_vl(header.vector_bytes)));
}

/* The kernel has stepped back to an interrupted call already. */
uintptr_t ht_write_signal_frame(int memory, uintptr_t top, struct ht_frame_contents contents)
{
	const struct user_regs_struct *registers = &contents.stop->registers;
	struct sigreturn_frame frame = { .context.uc_stack.ss_flags = HT_KEEP_SIGNAL_STACK };
	mcontext_t *machine = &frame.context.uc_mcontext;
	memcpy(machine->regs, registers->regs, sizeof(machine->regs));
	machine->sp = registers->sp;
	machine->pc = registers->pc;
	machine->pstate = registers->pstate;
	write_vector_records(machine->__reserved, contents.vectors);
	memcpy(&frame.context.uc_sigmask, &contents.signal_mask, sizeof(contents.signal_mask));

	uintptr_t address = (top - sizeof(frame)) & ~(uintptr_t)15;
	return ht_remote_write(memory, address, &frame, sizeof(frame)) ? address : 0;
}

struct user_regs_struct ht_registers_for_call(const struct ht_thread_stop *stop,
					      struct ht_function_call call)
{
	struct user_regs_struct registers = stop->registers;
	memcpy(registers.regs, call.arguments, 6 * sizeof(*call.arguments));
	registers.regs[6] = 0;
	registers.regs[LINK] = call.trampoline;
	registers.sp = call.frame;
	registers.pc = call.function;
	registers.pstate &= ~(unsigned long)BRANCH_TYPE;
	return registers;
}

struct user_regs_struct ht_registers_after_system_call(const struct ht_thread_stop *stop)
{
	struct user_regs_struct registers = stop->registers;
	if (ht_is_restart_code(stop->result)) {
		registers.regs[0] = (unsigned long)stop->result;
		registers.pc += INSTRUCTION_BYTES;
	}
	return registers;
}

/* In this order, the thread comes to no harm if we die in between. */
void ht_replace_system_call(pid_t tid, struct user_regs_struct registers, uintptr_t next)
{
	const int number = SYS_getpid;
	registers.pc = next;
	ht_set_general_registers(tid, &registers);
	ht_set_registers(tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
}

uintptr_t ht_signature_bits(pid_t tid)
{
	struct {
		uint64_t of_data, of_code;
	} bits = { 0 };
	ht_get_registers(tid, NT_ARM_PAC_MASK, &bits, sizeof(bits));
	return bits.of_code;
}

unsigned ht_dwarf_registers(const struct user_regs_struct *registers,
			    uint64_t values[static HT_MAX_DWARF_REGISTERS])
{
	memcpy(values, registers->regs, sizeof(registers->regs));
	values[LINK + 1] = registers->sp;
	return LINK + 2;
}

uintptr_t ht_leaf_return_address(int memory, const struct user_regs_struct *registers)
{
	(void)memory;
	return registers->regs[LINK];
}

/* The one in the vDSO has no tables. Any such code is the same as our plain trampoline. */
bool ht_is_unmarked_signal_return(int memory, uintptr_t address)
{
	uint8_t code[HT_TRAMPOLINE_FIRST_CALL_END];
	return HT_REMOTE_READ(memory, address, code) &&
	       memcmp(code, ht_plain_trampoline, sizeof(code)) == 0;
}
