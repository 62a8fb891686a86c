#include "common/base/bpf.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bpf_machine {
	uint32_t a;
	uint32_t x;
	uint32_t memory[BPF_MEMWORDS];
	struct seccomp_data input;
};

static enum ht_verdict verdict_of(uint32_t result)
{
	uint32_t action = result & SECCOMP_RET_ACTION_FULL;
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return HT_VERDICT_ALLOWED;
	return action == SECCOMP_RET_ERRNO ? HT_VERDICT_REFUSED : HT_VERDICT_HARMFUL;
}

/* The next three return false for an instruction that seccomp does not accept. */
static bool move(struct bpf_machine *machine, struct sock_filter step)
{
	bool is_for_x = BPF_CLASS(step.code) == BPF_LDX || BPF_CLASS(step.code) == BPF_STX;
	uint32_t *reg = is_for_x ? &machine->x : &machine->a;
	switch (step.code) {
	case BPF_LD | BPF_W | BPF_ABS:
		if (step.k % sizeof(*reg) || step.k >= sizeof(machine->input))
			return false;
		memcpy(reg, (const char *)&machine->input + step.k, sizeof(*reg));
		return true;
	case BPF_LD | BPF_W | BPF_LEN:
	case BPF_LDX | BPF_W | BPF_LEN:
		return *reg = sizeof(machine->input), true;
	case BPF_LD | BPF_IMM:
	case BPF_LDX | BPF_IMM:
		return *reg = step.k, true;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
		return *reg = machine->memory[step.k % BPF_MEMWORDS], step.k < BPF_MEMWORDS;
	case BPF_ST:
	case BPF_STX:
		return machine->memory[step.k % BPF_MEMWORDS] = *reg, step.k < BPF_MEMWORDS;
	case BPF_MISC | BPF_TAX:
		return machine->x = machine->a, true;
	case BPF_MISC | BPF_TXA:
		return machine->a = machine->x, true;
	default:
		return false;
	}
}

static bool compute(uint32_t *a, unsigned operation, uint32_t operand)
{
	switch (operation) {
	case BPF_ADD:
		return *a += operand, true;
	case BPF_SUB:
		return *a -= operand, true;
	case BPF_MUL:
		return *a *= operand, true;
	case BPF_DIV:
		return *a /= operand, true;
	case BPF_AND:
		return *a &= operand, true;
	case BPF_OR:
		return *a |= operand, true;
	case BPF_XOR:
		return *a ^= operand, true;
	case BPF_LSH:
		return *a <<= operand % 32, true;
	case BPF_RSH:
		return *a >>= operand % 32, true;
	case BPF_NEG:
		return *a = -*a, true;
	default:
		return false;
	}
}

static bool jump(uint32_t a, struct sock_filter step, uint32_t operand, uint64_t *at)
{
	switch (BPF_OP(step.code)) {
	case BPF_JA:
		return *at += step.k, true;
	case BPF_JEQ:
		return *at += a == operand ? step.jt : step.jf, true;
	case BPF_JGT:
		return *at += a > operand ? step.jt : step.jf, true;
	case BPF_JGE:
		return *at += a >= operand ? step.jt : step.jf, true;
	case BPF_JSET:
		return *at += a & operand ? step.jt : step.jf, true;
	default:
		return false;
	}
}

enum ht_verdict ht_bpf_judge(const struct sock_filter *code, size_t length,
			     const struct seccomp_data *input)
{
	struct bpf_machine machine = { .input = *input };
	/* Jumps only go forwards, so this ends. */
	for (uint64_t at = 0; at < length; at++) {
		struct sock_filter step = code[at];
		if (step.code == (BPF_RET | BPF_K) || step.code == (BPF_RET | BPF_A))
			return verdict_of(BPF_RVAL(step.code) == BPF_A ? machine.a : step.k);
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
		bool is_valid = step.code <= UINT8_MAX;
		if (BPF_CLASS(step.code) == BPF_JMP)
			is_valid &= jump(machine.a, step, operand, &at);
		else if (BPF_CLASS(step.code) != BPF_ALU)
			is_valid &= move(&machine, step);
		else if (BPF_OP(step.code) == BPF_DIV && !operand)
			return verdict_of(0);
		else
			is_valid &= compute(&machine.a, BPF_OP(step.code), operand);
		if (!is_valid)
			break;
	}
	return HT_VERDICT_INVALID;
}
