/* Follows a function's control flow for a short way, decoding only the instructions that it meets.
 */
#pragma once

#include "common/symbols/code/binary.h"
#include "common/symbols/elf/eh_frame.h"

/* Whether the instruction whose last byte is at `last` is the one that is sought. */
typedef bool ht_flow_goal(void *context, uint64_t last);

/*
 * Tries the instructions of the function that can run from address on, those behind the fewest
 * branches first. Returns whether one of the first `limit` is the goal.
 */
bool ht_control_flow_search(const struct ht_binary *binary, struct ht_function_bounds function,
			    uint64_t address, unsigned limit, ht_flow_goal *is_goal, void *context);
/* Whether the first call or branch from address on is a call whose last byte is at `last`. */
bool ht_control_flow_runs_into_call(const struct ht_binary *binary, uint64_t address,
				    uint64_t last);
