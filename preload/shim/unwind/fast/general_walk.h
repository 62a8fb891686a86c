/*
 * The walk for whatever the inline one (walk.h) gives up on: a frame whose base is another register
 * or is loaded from memory, a signal handler, a fiber's stack, a cut stack, and any depth.
 *
 * It tracks no register as it goes. When a frame needs one, it looks back through the frames just
 * walked for the nearest that saved it.
 *
 * It reuses the previous walk too. Going outwards from a frame, a walk depends on that frame's sp
 * and return address, on some of its registers (`needs`), and on some words of the stack (the
 * *checks*). If all those are unchanged, so is the result.
 *
 *     level  frame      base    saves   needs   adds checks for
 *       1    main       sp             -       its return address
 *       2    assembly   rbx     rbx     rbx     its return address
 *       3    callback   sp             rbx     its return address
 *       4    helper     sp     rbx     -       its return address, and the saved rbx
 *
 * A stack that is too deep is cached whole, but only its two ends are checked, since the middle is
 * not recorded (deep_stacks.h). So an allocation costs the same at any depth.
 */
#pragma once

#include "preload/shim/unwind/stack_cache.h"

/* Puts the caller's stack in the cache. Returns how many outermost frames are unchanged. */
uint32_t ht_general_walk(struct ht_stack_cache *stack, ht_caller caller);
