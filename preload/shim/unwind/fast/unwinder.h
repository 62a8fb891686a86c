/*
 * The interface of heaptrace-unwinder.so, which runs libunwind for the shim. It is loaded into a
 * linker namespace of its own, so the program never sees libunwind's symbols, allocations or pipe.
 * The shim calls it one thread at a time, with signals blocked, on a stack of its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/shim/base/arch.h"
#include "preload/shim/elf/segments.h"

/*
 * How to get from a frame to its caller. The canonical frame address (CFA) is the value that the
 * caller's stack pointer had before the call. `bp` is the frame pointer: rbp or x29.
 * walk.h has a picture.
 */
enum ht_rule_kind {
	HT_RULE_UNKNOWN,
	/* The saves end with the return address. bp is at bp_offset from that end, if not 0. */
	HT_RULE_SP,    /* CFA = sp + cfa_offset */
	HT_RULE_BP,    /* CFA = bp + cfa_offset */
	HT_RULE_GUESS, /* No unwind table: as for a frame pointer, if bp looks like one. */
	HT_RULE_OUTERMOST,
	/* Only the layout describes the next two. */
	HT_RULE_UNUSUAL,
	HT_RULE_SIGNAL, /* The "return address" is where a signal arrived. */
	HT_RULE_OTHER,	/* No layout can describe it. */
};

enum {
	HT_LAYOUT_BITS = 10,
	HT_GAP_BITS = HT_HAS_LINK_REGISTER ? 14 : 10,
	HT_CFA_OFFSET_BITS = 42 - HT_GAP_BITS,
	HT_SAVE_OFFSET_BITS = 28,
	HT_MAX_CFA_LOADS = 2,
	HT_FRAME_RECORD = -16 /* The bp_offset of a bp that lies next to the return address. */
};

union ht_rule {
	struct {
		int8_t bp_offset;
		uint64_t kind : 4;
		uint64_t layout
		    : HT_LAYOUT_BITS; /* An index into ht_layouts, or 0 if it has none. */
		uint64_t gap_words : HT_GAP_BITS;
		int64_t cfa_offset : HT_CFA_OFFSET_BITS;
	};
	uint64_t bits;
};

/*
 * The bytes between the end of the saves and the CFA. Saves are counted from their end, so that
 * frames of different sizes share a layout.
 */
static inline uintptr_t ht_rule_gap(union ht_rule rule)
{
	return HT_HAS_LINK_REGISTER ? rule.gap_words * sizeof(uintptr_t) : 0;
}

/* Where a frame keeps its caller's value of a register. */
enum ht_save_kind {
	/* These three are in memory, at `offset` from the CFA less the gap, the base or sp. */
	HT_SAVED_AT_CFA,
	HT_SAVED_AT_BASE,
	HT_SAVED_AT_SP,
	HT_SAVED_IN_REGISTER, /* `offset` is that register's number. */
	HT_SAVED_ELSEWHERE,
};

struct ht_register_save {
	uint32_t kind : 4;
	int32_t offset : HT_SAVE_OFFSET_BITS;
};

/*
 * The rest of a rule, which the inline walk does without. Many rules share one layout. The CFA is
 * the base register plus the rule's cfa_offset, to which each load is then applied in turn:
 * CFA = *CFA + after_load[i].
 */
struct ht_frame_layout {
	uint64_t saved; /* A bit for each register that has an entry in `saves`. */
	uint16_t base;
	uint16_t load_count;
	int32_t after_load[HT_MAX_CFA_LOADS];
	struct ht_register_save saves[HT_REGISTERS];
};

static inline uint64_t ht_register_bit(unsigned number)
{
	return (uint64_t)1 << number;
}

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
