/* Decodes x86-64 instructions, for what they refer to. No type of Zydis leaves instruction.c. */
#pragma once

#include "common/symbols/code/binary.h"

/* Where execution goes after an instruction. */
enum ht_flow_kind {
	HT_FLOW_NEXT,
	HT_FLOW_CALL,
	HT_FLOW_BRANCH, /* To the target or to the next instruction. */
	HT_FLOW_JUMP,
	HT_FLOW_RETURN,
	HT_FLOW_TRAP,
};

struct ht_instruction {
	uint8_t length;
	enum ht_flow_kind flow;
	uint64_t target; /* Of a call, branch or jump. It is 0 if that is indirect. */
	uint64_t data;	 /* The address in an operand relative to %rip, or 0. */
	/* In a module at a fixed address: a 32-bit offset or constant, which may be an address. */
	uint64_t absolute;
	/* Where in the instruction the distance to `target` or `data` is. The size is in bytes. */
	uint8_t displacement_offset;
	uint8_t displacement_size;
	bool is_thread_local; /* It uses memory through %fs, and not just the stack protector's. */
	uint8_t vector_bytes; /* The width of the registers that its encoding allows: 0, 32 or 64.
			       */
	bool is_padding;      /* As compilers put between functions. */
};

/* What a call or jump goes to, directly or through the global offset table. It is 0 if unknown. */
static inline uint64_t ht_instruction_destination(const struct ht_binary *binary,
						  const struct ht_instruction *instruction)
{
	return instruction->data ? ht_binary_pointer(binary, instruction->data)
				 : instruction->target;
}

/* The address after the endbr64 that is at this one, if there is one. */
uint64_t ht_skip_landing_pad(const struct ht_binary *binary, uint64_t address);

/* Returns false if there is no valid instruction at address, or if this build has no Zydis. */
bool ht_instruction_decode(const struct ht_binary *binary, uint64_t address,
			   struct ht_instruction *ret);
