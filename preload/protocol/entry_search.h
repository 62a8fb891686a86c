/*
 * How the shim and the writer's *finder* work out the entry points of a built-in allocator. The
 * finder reads the module's file, and the shim tries what it suggests in a copy of the program:
 *
 *     shim                                finder
 *     BEGIN, with the module       --->
 *                                  <---   TRY, with candidates    \  any number of rounds;
 *     TRIED, with what each does   --->                           /  none if the plan is cached
 *                                  <---   PLANNED, or a reason why there is no plan
 *
 * Addresses are link-time ones.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ht_allocator_family {
	HT_FAMILY_NONE,
	HT_FAMILY_JEMALLOC,
	HT_FAMILY_MIMALLOC,
	HT_FAMILY_TCMALLOC,
	HT_FAMILY_TBBMALLOC,
	HT_FAMILY_OTHER, /* It defines malloc, and we know nothing else of it. */
	HT_FAMILY_COUNT
};

/* Each is named after a function that behaves so. An entry point may have further parameters. */
enum ht_entry_kind {
	HT_ENTRY_UNKNOWN, /* In a plan, this is a *tripwire*: a call of it means missed blocks. */
	HT_ENTRY_MALLOC,
	HT_ENTRY_VALLOC,
	HT_ENTRY_CALLOC,
	HT_ENTRY_MEMALIGN,
	HT_ENTRY_POSIX_MEMALIGN,
	HT_ENTRY_STRDUP,
	HT_ENTRY_REALLOC,
	HT_ENTRY_REALLOCARRAY,
	HT_ENTRY_XALLOCX,
	HT_ENTRY_FREE,
	HT_ENTRY_KINDS
};

enum {
	HT_MAX_CANDIDATES = 1024,
	HT_MAX_PLANNED_ENTRIES = 192,
	HT_MAX_OWN_CALLS = 1024,
	HT_JUMP_BYTES = 5, /* Of the jump that replaces a function's first instructions. */
	HT_MAX_MOVED_BYTES =
		40, /* In a detour, the address of the rest of the function follows them. */
};

/* A function as the module's file has it. A debugger may have changed it in memory. */
struct ht_function_print {
	uint32_t start;
	uint32_t size;
	uint64_t hash; /* From ht_hash_bytes(). */
};

struct ht_entry_candidate {
	struct ht_function_print function;
	uint8_t named_kind; /* What its name says, if it has one that we know. */
	uint8_t kind;	    /* What the shim has seen it do. */
	bool was_tried;	    /* In an earlier round, with another supplier or none. */
};

struct ht_entry_candidates {
	/* A verified malloc, which gives blocks to the candidates that need one. It may be 0. */
	uint32_t supplier;
	uint32_t count;
	struct ht_entry_candidate items[HT_MAX_CANDIDATES];
};

/*
 * A function's first instructions, rewritten to run at address 0. They keep their offsets. After
 * them comes a jump to the rest of the function, and one more for each short branch among them. A
 * call can only be the last, and becomes a push of `rest` and a jump, so it returns to the
 * function.
 */
struct ht_moved_code {
	uint64_t displacements; /* Bit n is set if a 32-bit displacement begins at code[n]. */
	uint32_t origin;	/* The function's start, or just past its endbr64. */
	uint32_t rest;
	uint8_t first_jump; /* The offset of the first that was added. */
	bool has_call;
	uint8_t code[HT_MAX_MOVED_BYTES];
};

struct ht_planned_entry {
	struct ht_function_print function;
	struct ht_moved_code moved;
	uint8_t kind;
};

struct ht_entry_plan {
	uint32_t entry_count;
	uint32_t own_call_count;
	/* For HT_FAMILY_OTHER: 32 if the module has any AVX code, 64 for AVX-512, and else 0. */
	uint32_t vector_bytes;
	struct ht_planned_entry entries[HT_MAX_PLANNED_ENTRIES];
	/* Ascending: the return addresses with which the allocator calls its own entry points. */
	uint32_t own_calls[HT_MAX_OWN_CALLS];
};

enum ht_search_step {
	/* From the shim. */
	HT_SEARCH_BEGIN,
	HT_SEARCH_TRIED,
	HT_SEARCH_CANNOT_TRY,
	/* From the finder, or from the writer in its place. */
	HT_SEARCH_TRY,
	HT_SEARCH_PLANNED,
	HT_SEARCH_FOUND_NOTHING,
	HT_SEARCH_INLINED,
	HT_SEARCH_CANNOT_MOVE, /* An entry point begins with instructions that must stay. */
	HT_SEARCH_SANDBOXED,
	HT_SEARCH_FAILED,
};
