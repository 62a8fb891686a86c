/* An index of one DWARF unit: which function holds an address, and what encloses an entry. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/index_map.h"
#include "common/symbols/elf/intervals.h"

/* A namespace, a type or a function that has entries inside it. */
struct ht_scope {
	uint32_t start; /* Offsets within the unit. */
	uint32_t end;
	uint32_t parent; /* Counts from 1; 0 is the unit. */
};

struct ht_function {
	uint32_t offset;
	bool has_inlined_index;
	uint64_t address;	     /* Somewhere in its code. */
	struct ht_intervals inlined; /* The values are offsets, which grow with depth. */
};

struct ht_scopes {
	Dwarf_Die root;
	uint64_t code_start; /* Linkers move the code that they discard below this. */
	uint64_t split_base; /* A split unit's base address, which only its skeleton states. */
	HT_ARRAY(struct ht_scope) scopes;
	HT_ARRAY(struct ht_function) functions;
	struct ht_intervals function_ranges;
	/*
	 * From an inline function's entry to its out-of-line copy in `functions`, counting from 1.
	 */
	struct ht_index_map copies;
	bool has_copies;
};

struct ht_die_list {
	HT_ARRAY(Dwarf_Die) list;
};

/* Reads the whole unit once. What is damaged, or does not fit in memory, is left out. */
void ht_scopes_init(struct ht_scopes *scopes, Dwarf_Die *root, uint64_t code_start,
		    uint64_t split_base);
void ht_scopes_deinit(struct ht_scopes *scopes);

/* Appends the inlined calls at address, innermost first, and then the function, if there is one. */
void ht_scopes_at(struct ht_scopes *scopes, uint64_t address, struct ht_die_list *out);
bool ht_scopes_parent(const struct ht_scopes *scopes, const Dwarf_Die *die, Dwarf_Die *ret);
/* An address in the unit's out-of-line copy of an inline function. */
bool ht_scopes_find_copy(struct ht_scopes *scopes, const Dwarf_Die *origin, uint64_t *address);

bool ht_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *ret);
