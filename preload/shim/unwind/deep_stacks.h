/*
 * Chooses what is kept of a stack of more than HT_MAX_FRAMES frames.
 *
 * Such a stack is nearly always a recursion, and often one through several call sites in no fixed
 * order. Any long stretch of it then differs from one allocation to the next, and would add as many
 * nodes to the tree of stacks. So each end is kept only up to where the recursion begins, and a
 * marker stands for the rest:
 *
 *     main, solve, fill,  [frames omitted],  fill, fill, new_cell, xmalloc
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Both return how many frames to keep at one end. `end` is that end's return address, and the next
 * one is `stride` words on.
 */
size_t ht_deep_stack_inner_frames(const uintptr_t *end, ptrdiff_t stride);
size_t ht_deep_stack_outer_frames(const uintptr_t *end, ptrdiff_t stride);
