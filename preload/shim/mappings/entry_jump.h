/* The machine code with which redirect.h overwrites a function. Each processor has its own file. */
#pragma once

#include "preload/shim/patch/patch.h"

enum {
	HT_ENTRY_BYTES = 16, /* The longest patch that other libraries write. */
	HT_SEARCHED_BYTES = 192
};

/*
 * A patch that sends the function to *target, which is a thread-local variable. Its bytes go in
 * `code`. Its address is NULL unless the function loads that system call's number, and if it begins
 * with another tool's jump or a debugger's breakpoint.
 */
struct ht_code_patch ht_entry_jump(uint8_t *function, uint8_t system_call,
				   void *volatile const *target,
				   uint8_t code[static HT_ENTRY_BYTES]);

/* Whether the two entries would be the same but for a debugger's breakpoints in either. */
bool ht_differs_by_breakpoints(const uint8_t one[static HT_ENTRY_BYTES],
			       const uint8_t other[static HT_ENTRY_BYTES]);
