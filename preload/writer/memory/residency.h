/*
 * Starts residency readings when the schedule or the shim asks for one, and writes their results.
 * At most one reading runs at a time. All of this is on the main thread.
 */
#pragma once

#include "preload/writer/heap/heap.h"
#include "preload/writer/memory/mappings.h"
#include "preload/writer/memory/reading_thread.h"
#include "preload/writer/memory/schedule.h"
#include "preload/writer/memory/threads.h"

/* Set the pointers, zero the rest, and call ht_residency_init(). */
struct ht_residency {
	struct ht_pages_control *pages;
	struct ht_mappings *mappings;
	struct ht_thread_table *threads;
	const struct ht_heap *heap;
	struct ht_output *output;

	struct ht_reading_thread reader;
	struct ht_reading_schedule schedule;
	bool is_reading_last; /* The reading under way is for ht_residency_read_last(). */

	/* As they were before the last drain. */
	uint64_t calls_ended;
	bool has_result;

	/* As they were when the last reading began. */
	struct {
		uint64_t calls_ended;
		uint64_t changes; /* Of the mappings. */
		uint64_t live_bytes;
	} at_start;
	struct ht_area_usage total; /* Of the last reading. */
	uint64_t live_at_reading;
};

void ht_residency_init(struct ht_residency *residency, int proc_fd);

/*
 * A finished reading is collected before a drain and written after it. By then we have seen every
 * thread end and every mapping change that could have affected it.
 */
void ht_residency_before_drain(struct ht_residency *residency);
void ht_residency_after_drain(struct ht_residency *residency);

void ht_residency_tick(struct ht_residency *residency, uint64_t now_ns, uint64_t resident_pages);

/* Writes the reading that is under way, if any, and waits for it if need be. */
void ht_residency_settle(struct ht_residency *residency);
/* Writes the last `#memory` record again, if there has been one. */
void ht_residency_repeat_totals(struct ht_residency *residency);

/* These two take a reading on the calling thread, while the program waits. */
void ht_residency_read_peak(struct ht_residency *residency); /* If that is still wanted. */
void ht_residency_read_last(struct ht_residency *residency);
/* Begins the last one early, on the reading thread. The program must be exiting. */
void ht_residency_begin_last(struct ht_residency *residency);
