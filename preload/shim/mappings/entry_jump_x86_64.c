#include <string.h>

#include "preload/shim/base/arch.h"
#include "preload/shim/mappings/entry_jump.h"

enum {
	BREAKPOINT = 0xcc,
	NO_OPERATION = 0x90,
};

/*
 * jmp *%fs:offset, through a thread-local variable. It is one instruction, so the unwind table
 * stays right. Unlike a jump relative to rip, it also works in the copy that a later patcher may
 * make of a function's first instructions in order to call the original.
 */
static const uint8_t through_fs[] = { 0x64, 0xff, 0x24, 0x25 };

static bool is_jump(const uint8_t *code)
{
	return code[0] == 0xe9 || code[0] == 0xff ||
	       ((code[0] & 0xfe) == 0x48 && (code[1] & 0xf8) == 0xb8) ||
	       memcmp(code, through_fs, sizeof(through_fs)) == 0;
}

/*
 * An endbr64 stays, and so does a first instruction that loads the system call's number, which is
 * just the room that a patcher needs for a near jump.
 */
struct ht_code_patch ht_entry_jump(uint8_t *function, uint8_t system_call,
				   void *volatile const *target,
				   uint8_t code[static HT_ENTRY_BYTES])
{
	static const uint8_t landing_pad[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const uint8_t load_number[] = { 0xb8, system_call, 0, 0, 0 };
	const uint8_t *load = memmem(function, HT_SEARCHED_BYTES, load_number, sizeof(load_number));
	uint8_t *place = function;
	if (memcmp(place, landing_pad, sizeof(landing_pad)) == 0)
		place += sizeof(landing_pad);
	if (!load || is_jump(place) || place[0] == BREAKPOINT || function[0] == BREAKPOINT)
		return (struct ht_code_patch){ 0 };

	int32_t offset = (int32_t)((uintptr_t)target - ht_thread_pointer());
	memset(code, NO_OPERATION, HT_ENTRY_BYTES); /* So that a patcher can decode what follows. */
	memcpy(code, through_fs, sizeof(through_fs));
	memcpy(code + sizeof(through_fs), &offset, sizeof(offset));
	size_t kept = load == place ? sizeof(load_number) : 0;
	return (struct ht_code_patch){ place + kept, code, HT_ENTRY_BYTES - kept };
}

bool ht_differs_by_breakpoints(const uint8_t one[static HT_ENTRY_BYTES],
			       const uint8_t other[static HT_ENTRY_BYTES])
{
	for (size_t i = 0; i < HT_ENTRY_BYTES; i++)
		if (one[i] != other[i] && one[i] != BREAKPOINT && other[i] != BREAKPOINT)
			return false;
	return true;
}
