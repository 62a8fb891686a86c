/*
 * Leaves jemalloc's own frames out of a stack, with no help from symbols. A hook is given the
 * call's arguments in an array on the stack of the function that did the work, so every frame up to
 * that one is jemalloc's. malloc and realloc leave the work to an inner function. Usually they jump
 * to it. If it was reached by a direct call, then the frame that made the call is jemalloc's too.
 */
#pragma once

#include "preload/shim/allocators/jemalloc_tree.h"
#include "preload/shim/base/arch.h"
#include "preload/shim/base/system.h"

struct ht_inner_function {
	const void *eh_frame_hdr;
	uintptr_t code_start; /* Of the segment that holds jemalloc. */
	uintptr_t code_size;
	_Atomic uintptr_t start; /* 0 until a call has shown where it is. */
};

struct ht_inner_function ht_inner_function_in(const struct ht_image *image,
					      const struct ht_jemalloc *jemalloc);

/*
 * The program's frame, from a hook's caller. inner is NULL for a call that has no inner function.
 */
ht_caller ht_jemalloc_caller(ht_caller caller, const uintptr_t *arguments,
			     struct ht_inner_function *inner);
