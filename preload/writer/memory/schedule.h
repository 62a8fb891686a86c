/*
 * Decides when to take a residency reading. It only computes, from the figures that it is given.
 *
 * A reading costs time in proportion to the resident set, and the kernel holds the program's mmap
 * lock for much of that time. So the rules are:
 *
 * - Read only after a change, and then rest for a multiple of what the reading cost.
 * - Read a new peak at once: when the growth pauses, or just before the program gives memory back.
 *   A peak is new if it is at least 12.5% and 8 MiB above the last, so the readings of all peaks
 *   together cost at most nine times as much as that of the highest.
 * - If only the live bytes have changed, write the last reading's totals again with those.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zero-initialize it, and set the first member. Sizes are in bytes. */
struct ht_reading_schedule {
	bool is_sampling; /* The user wants low overhead above all. */

	/* From the last tick. */
	uint64_t resident;
	uint64_t live;
	bool is_growing;	 /* The resident set is. */
	bool is_calm;		 /* It is not, and the live bytes have hardly changed. */
	uint64_t live_at_growth; /* When the resident set last grew. */

	/* From the last reading. */
	uint64_t resident_at_start;
	uint64_t most_resident_read; /* At any reading. */
	uint64_t due_ns;

	/* From the last totals that were written. */
	uint64_t written_reserved;
	uint64_t written_resident;
	uint64_t written_live;
	uint64_t live_agreed_ns; /* When written_live was last about right. */
};

struct ht_reading_plan {
	enum {
		HT_PLAN_WAIT,
		HT_PLAN_READ,
		HT_PLAN_REPEAT_TOTALS
	} action;
	uint64_t live; /* The live bytes that go with the reading or the totals. */
	/* If not 0, the shim is to ask for a reading before it releases this many bytes at once. */
	uint64_t read_before_bytes;
};

/* For a forked process, which is often short-lived. Its last reading is taken anyway. */
void ht_schedule_postpone(struct ht_reading_schedule *schedule, uint64_t now_ns, uint64_t resident);

/* Call at every tick. */
void ht_schedule_observe(struct ht_reading_schedule *schedule, uint64_t resident, uint64_t live);

struct ht_mappings_summary {
	uint64_t reserved;
	bool has_changed;	 /* Since the last reading began. */
	bool can_read_residency; /* If not, a reading only measures stacks and lists mappings. */
};

/* Call after ht_schedule_observe(), unless a reading is running. The plan must be carried out. */
struct ht_reading_plan ht_schedule_plan(struct ht_reading_schedule *schedule, uint64_t now_ns,
					struct ht_mappings_summary mappings);

/* These report on every reading, planned or not. run_ns is the length of the recording so far. */
void ht_schedule_note_start(struct ht_reading_schedule *schedule);
void ht_schedule_note_end(struct ht_reading_schedule *schedule, uint64_t now_ns, uint64_t run_ns,
			  uint64_t cost_ns);
void ht_schedule_note_totals(struct ht_reading_schedule *schedule, uint64_t reserved,
			     uint64_t resident, uint64_t live);
