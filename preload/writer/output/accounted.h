/*
 * The second half of the event interface: what heap accounting makes of an allocation or a release,
 * and output prints. (The first half is ingest/events.h.)
 *
 * These are plain values that point into no table. Accounting returns them from inline functions
 * and output takes them in inline functions, so on the hot path they exist only in registers. They
 * could as well be stored and printed later, provided that they keep their order among the other
 * records.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ht_accounted_allocation {
	uint32_t number; /* Of its `a` record, which has been written. */
};

struct ht_accounted_release {
	uint32_t number; /* Of the block's `a` record. */
	uint32_t age;	 /* How many `c` records were written while the block was live. */
	uint32_t owner;	 /* The thread that allocated it. */
	/* Only when sampling: the shim found the block to be temporary. */
	bool is_sampled_temporary;
};
