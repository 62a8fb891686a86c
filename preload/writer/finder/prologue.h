/* Moves a function's first instructions, to make room for a jump to the shim. */
#pragma once

#include "common/symbols/code/binary.h"
#include "common/symbols/elf/eh_frame.h"
#include "preload/protocol/entry_search.h"

/*
 * Returns false if the function branches back among those instructions, if one of them is an
 * indirect call, or if there is no room for the jump.
 */
bool ht_move_prologue(const struct ht_binary *binary, struct ht_function_bounds function,
		      struct ht_moved_code *ret);

/* Whether a branch to this address would land inside the jump. */
static inline bool ht_is_inside_jump(const struct ht_moved_code *moved, uint64_t address)
{
	return address > moved->origin && address < moved->origin + HT_JUMP_BYTES;
}
