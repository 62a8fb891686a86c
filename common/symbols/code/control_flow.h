/* Follows the control flow of a function from one instruction, to the nearest of some others. */
#pragma once

#include "common/symbols/code/binary.h"

/* Whether the instruction whose last byte is at end is the one that is sought. */
typedef bool ht_flow_goal(void *context, uint64_t end);

/*
 * Tries the instructions that can run from address on, nearest first, until one is the goal. It
 * stays between start and end, and decodes at most *budget instructions, which it subtracts.
 */
bool ht_control_flow_search(const struct ht_binary *binary, uint64_t start, uint64_t end,
			    uint64_t address, size_t *budget, ht_flow_goal *is_goal, void *context);
