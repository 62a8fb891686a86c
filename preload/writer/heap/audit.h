/*
 * Judges the events that contradict the heap, counts them, and words the warnings.
 *
 * If an allocation has the address of a live block, then that block was released without our seeing
 * it: a *missed release*. The exception is a block that one allocator has carved out of the start
 * of another's. An allocation of a size that no process could map is *impossible*.
 */
#pragma once

#include "preload/writer/heap/heap.h"

/* Zero-initialize it, and set the first member. */
struct ht_heap_audit {
	bool is_attached;
	uint32_t allocators; /* How many the recording has named. */

	uint64_t missed_blocks;
	uint64_t missed_bytes;
	uint64_t reported_blocks; /* missed_blocks at the last warning. */
	uint64_t report_due_ns;
	bool has_refused;
	bool has_unknown_release; /* Of an address that held no live block. */
	bool has_warned_of_redirection;
};

/* Whether to leave out an allocation with this info. The first time, it warns. */
bool ht_audit_refuses(struct ht_heap_audit *audit, const struct ht_heap *heap,
		      struct ht_output *output, uint32_t info);

/* Whether the allocation info `inner` may be of a part of `outer`, both being at address. */
bool ht_audit_may_nest(const struct ht_heap_audit *audit, const struct ht_heap *heap,
		       uint64_t address, uint32_t outer, uint32_t inner);
void ht_audit_count_missed(struct ht_heap_audit *audit, const struct ht_heap *heap, uint32_t info);

/* Call at each tick. is_last says that the file is about to end. */
void ht_audit_report(struct ht_heap_audit *audit, struct ht_output *output, uint64_t now_ns,
		     bool is_last);
/* The same, for the signs that a redirected allocator has entry points that were not found. */
void ht_audit_check_redirection(struct ht_heap_audit *audit, const struct ht_control *control,
				struct ht_output *output);
