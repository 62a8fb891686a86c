#include <string.h>

#include "preload/shim/mappings/entry_jump.h"

enum {
	INSTRUCTION_BYTES = 4,
	BRANCH_REACH = 128 << 20
};

#define BRANCH 0x14000000u
#define BRANCH_OFFSET_MASK 0x03ffffffu
#define BRANCH_TO_REGISTER 0xd61f0000u
#define REGISTER_MASK (31u << 5)
#define LOAD_X16_FROM_8_AHEAD 0x58000050u
#define MOVE_TO_X8 0xd2800008u
#define BREAKPOINT 0xd4200000u
#define IMMEDIATE_MASK (0xffffu << 5)
#define SYSTEM_CALL 0xd4000001u

static uint32_t instruction_at(const uint8_t *code)
{
	uint32_t instruction;
	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

static bool is_breakpoint(uint32_t instruction)
{
	return (instruction & ~IMMEDIATE_MASK) == BREAKPOINT;
}

/* Whether it loads the number and makes the call, with no jump or breakpoint at its start. */
static bool is_untouched(const uint8_t *function, uint8_t system_call)
{
	bool has_number = false;
	for (size_t at = 0; at < HT_SEARCHED_BYTES; at += INSTRUCTION_BYTES) {
		uint32_t instruction = instruction_at(function + at);
		if (instruction == SYSTEM_CALL)
			return has_number;
		has_number |= instruction == (MOVE_TO_X8 | (uint32_t)system_call << 5);
		if (is_breakpoint(instruction) ||
		    (instruction & ~REGISTER_MASK) == BRANCH_TO_REGISTER ||
		    (at <= INSTRUCTION_BYTES && (instruction & ~BRANCH_OFFSET_MASK) == BRANCH))
			return false;
	}
	return false;
}

/*
 * The jump replaces even a landing pad, since a patched page no longer asks for those. It is one
 * instruction where that reaches, so that the unwind table stays right.
 */
struct ht_code_patch ht_entry_jump(uint8_t *function, uint8_t system_call,
				   void *volatile const *target,
				   uint8_t code[static HT_ENTRY_BYTES])
{
	if (!is_untouched(function, system_call))
		return (struct ht_code_patch){ 0 };
	uintptr_t address = (uintptr_t)*target, distance = address - (uintptr_t)function;
	if (distance + BRANCH_REACH < 2 * (uintptr_t)BRANCH_REACH) {
		uint32_t branch = BRANCH | (distance / INSTRUCTION_BYTES & BRANCH_OFFSET_MASK);
		return (struct ht_code_patch){ function, memcpy(code, &branch, sizeof(branch)),
					       sizeof(branch) };
	}
	const uint32_t far_jump[] = { LOAD_X16_FROM_8_AHEAD, BRANCH_TO_REGISTER | 16 << 5,
				      (uint32_t)address, (uint32_t)(address >> 32) };
	return (struct ht_code_patch){ function, memcpy(code, far_jump, sizeof(far_jump)),
				       sizeof(far_jump) };
}

bool ht_differs_by_breakpoints(const uint8_t one[static HT_ENTRY_BYTES],
			       const uint8_t other[static HT_ENTRY_BYTES])
{
	for (size_t at = 0; at < HT_ENTRY_BYTES; at += INSTRUCTION_BYTES) {
		uint32_t first = instruction_at(one + at), second = instruction_at(other + at);
		if (first != second && !is_breakpoint(first) && !is_breakpoint(second))
			return false;
	}
	return true;
}
