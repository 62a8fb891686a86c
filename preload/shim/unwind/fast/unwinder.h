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
	/* Only the layout describes the next two. */
	HT_RULE_UNUSUAL,
	HT_RULE_SIGNAL, /* The "return address" is where a signal arrived. */
	HT_RULE_OTHER,	/* No layout can describe it. */
};

union ht_rule {
	struct {
		uint8_t kind;
		int8_t bp_offset;
		uint16_t layout; /* An index into ht_layouts, or 0 if it has none. */
		int32_t cfa_offset;
	};
	uint64_t bits;
};

/* Registers go by their DWARF numbers. */
enum {
	HT_BP = 6,
	HT_SP = 7,
	HT_IP = 16,
	HT_REGISTERS = 17,
	HT_MAX_CFA_LOADS = 2
};

/* Where a frame keeps its caller's value of a register. */
enum ht_save_kind {
	HT_SAVED_AT_CFA, /* These three are in memory, at `offset` from that address. */
	HT_SAVED_AT_BASE,
	HT_SAVED_AT_SP,
	HT_SAVED_IN_REGISTER, /* `offset` is that register's number. */
	HT_SAVED_ELSEWHERE,
};

struct ht_register_save {
	uint32_t kind : 4;
	int32_t offset : 28;
};

/*
 * The rest of a rule, which the inline walk does without. Many rules share one layout. The CFA is
 * the base register plus the rule's cfa_offset, to which each load is then applied in turn:
 * CFA = *CFA + after_load[i].
 */
struct ht_frame_layout {
	uint16_t base;
	uint16_t load_count;
	int32_t after_load[HT_MAX_CFA_LOADS];
	uint32_t saved; /* A bit for each register that has an entry in `saves`. */
	struct ht_register_save saves[HT_REGISTERS];
};

struct ht_unwinder {
	uint32_t version;
	/* find_code returns NULL for an address outside every module. */
	bool (*init)(const struct ht_code *(*find_code)(uintptr_t address),
		     bool (*is_readable)(uintptr_t address));
	/* Leaves the rule's `layout` to the caller. */
	union ht_rule (*learn)(uintptr_t return_address, struct ht_frame_layout *layout);
	/*
	 * Stores the stack, from the frame with first_ip and first_sp outwards. Returns its depth.
	 */
	size_t (*walk)(const uintptr_t registers[HT_REGISTERS], uintptr_t first_ip,
		       uintptr_t first_sp, uintptr_t *addresses, size_t capacity);
	/* Changes the registers to those of a caller, `frames` further out. */
	bool (*step_out)(uintptr_t registers[HT_REGISTERS], size_t frames);
};

#define HT_UNWINDER_FILE "heaptrace-unwinder.so"
#define HT_UNWINDER_SYMBOL "heaptrace_unwinder"
