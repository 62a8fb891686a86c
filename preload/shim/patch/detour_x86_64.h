/*
 * Diverts direct calls of a function, one call instruction at a time. A call reaches only 2 GiB, so
 * it is pointed at a thunk nearby, which jumps on to the detour's `route`. Only the displacement in
 * the instruction changes, so the function stays callable and every unwind table stays right.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The thunk and ht_detour_tap depend on the offsets of the first three members. */
struct ht_detour {
	_Atomic uintptr_t route; /* Where the calls go now. */
	uintptr_t original;
	volatile uintptr_t arguments[4]; /* Of the last call through ht_detour_tap. */
	uintptr_t thunk_place; /* A page within the calls' reach that is likely to be free. */
	uintptr_t thunk;       /* 0 until the first call is diverted. */
};

/* A route that saves the arguments and goes on to the original, whatever its type is. */
void ht_detour_tap(void);

/*
 * Takes over the call of detour->original that precedes return_address. Call in a running session,
 * with signals blocked and no other thread, which could be executing it. If it fails, the call is
 * as it was.
 */
bool ht_detour_take_call(struct ht_detour *detour, uintptr_t return_address);
