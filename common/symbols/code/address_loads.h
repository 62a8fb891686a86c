/*
 * Finds where a module's code takes the address of its data. Decoding all of a large program takes
 * seconds, so this matches the bytes of the few instructions that compilers use for the purpose.
 * Other bytes may match by chance, and the caller must check what the address points to.
 */
#pragma once

#include "common/symbols/code/binary.h"

struct ht_address_load {
	uint64_t last; /* The address of the instruction's last byte. */
	uint64_t target;
};

/* Returns false to stop the search. */
typedef bool ht_address_load_visitor(void *context, struct ht_address_load load);

/*
 * Visits, in order of address, the loads whose target is at least low and below high. Returns false
 * if the visitor stopped it or memory ran out.
 */
bool ht_address_loads_visit(const struct ht_binary *binary, uint64_t low, uint64_t high,
			    ht_address_load_visitor *visit, void *context);
