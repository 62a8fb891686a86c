/*
 * The interface of heaptrace-unwinder.so, which runs libunwind for the shim. It is loaded into a
 * linker namespace of its own, so the program never sees libunwind's symbols, allocations or pipe.
 * The shim calls it one thread at a time, with signals blocked, on a stack of its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/shim/elf/segments.h"

/*
 * How to get from a frame to its caller. The canonical frame address (CFA) is the value that the
 * caller's stack pointer had before the call. walk.h has a picture.
 */
enum ht_rule_kind {
	HT_RULE_UNKNOWN,
	/* The return address is just below the CFA, and rbp is at bp_offset from it, if not 0. */
	HT_RULE_SP,    /* CFA = rsp + cfa_offset */
	HT_RULE_BP,    /* CFA = rbp + cfa_offset */
	HT_RULE_GUESS, /* No unwind table: as for a frame pointer, if rbp looks like one. */
	HT_RULE_OUTERMOST,
	HT_RULE_REALIGNED, /* The CFA is stored at rbp + cfa_offset, and rbp at rbp. */
	HT_RULE_SIGNAL,	   /* rsp points at a ucontext_t. */
	HT_RULE_OTHER,	   /* Needs more registers than we track. */
};

union ht_rule {
	struct {
		uint16_t kind;
		int16_t bp_offset;
		int32_t cfa_offset;
	};
	uint64_t bits;
};

enum {
	HT_REGISTERS = 17
};

struct ht_unwinder {
	uint32_t version;
	/* find_code returns NULL for an address outside every module. */
	bool (*init)(const struct ht_code *(*find_code)(uintptr_t address),
		     bool (*is_readable)(uintptr_t address));
	union ht_rule (*learn)(uintptr_t return_address);
	/*
	 * Stores the stack, from the frame with first_ip and first_sp outwards. Returns its depth.
	 */
	size_t (*walk)(const uintptr_t registers[HT_REGISTERS], uintptr_t first_ip,
		       uintptr_t first_sp, uintptr_t *addresses, size_t capacity);
};

#define HT_UNWINDER_FILE "heaptrace-unwinder.so"
#define HT_UNWINDER_SYMBOL "heaptrace_unwinder"
