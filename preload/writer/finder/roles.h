/*
 * Decides what each of an allocator's functions is to the shim.
 *
 * An entry point may call another, and the block must count once. So the calls that the allocator's
 * *own* functions make are let pass, by their return addresses. That needs no state in the thread,
 * which an exception, a signal handler or a new_handler could leave wrong.
 */
#pragma once

#include "preload/writer/finder/members.h"

struct ht_function_role {
	uint8_t kind;	  /* HT_ENTRY_UNKNOWN unless it is an entry point. */
	bool is_own;	  /* It runs only on the allocator's behalf. */
	bool is_tripwire; /* A call from elsewhere shows that blocks are being missed. */
};

/* Returns one for each function of the graph. */
struct ht_function_role *ht_assign_roles(const struct ht_members *members);
