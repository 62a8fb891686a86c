/*
 * The threads that are running: their names and their stacks. A thread has a number, which the shim
 * gives and never reuses, and the kernel's id (tid), which can be reused.
 */
#pragma once

#include "common/base/index_map.h"
#include "common/base/range_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/memory/reading.h"
#include "preload/writer/output/output.h"

struct ht_running_thread {
	struct ht_thread_note identity;
	struct ht_stack_note stack; /* `used` is the most that has been written. */
	bool is_overstated;	    /* That figure may include a huge page's untouched part. */
	enum ht_bound bound;	    /* Of that figure. */
	uint32_t creation_trace;
	uint32_t creator;
	struct ht_range remapped; /* See ht_mappings_apply(). */
};

struct ht_thread_table {
	HT_ARRAY(struct ht_running_thread) running;
	struct ht_index_map by_number; /* Both hold an index plus 1. */
	struct ht_index_map by_tid;
	/* By the number of a thread that has been created but has not started. */
	struct ht_index_map spawn_creators;
	struct ht_index_map spawn_traces;
	/* A circular buffer of the names that were given to threads before they started. */
	struct ht_thread_note early_names[256];
	size_t early_name_count;
	struct ht_output *output;
};

/* NULL if it has ended. Valid until a thread starts or ends. */
struct ht_running_thread *ht_threads_find(struct ht_thread_table *threads, uint32_t number);

void ht_threads_note_spawn(struct ht_thread_table *threads, const struct ht_thread_note *note,
			   uint32_t creator, uint32_t trace);
void ht_threads_start(struct ht_thread_table *threads, const struct ht_thread_note *note);
/* The note names the thread by its kernel id. */
void ht_threads_rename(struct ht_thread_table *threads, const struct ht_thread_note *note);
void ht_threads_note_stack(struct ht_thread_table *threads, const struct ht_stack_note *note,
			   const struct ht_reading_job *reading);
void ht_threads_end(struct ht_thread_table *threads, const struct ht_thread_note *note);

void ht_threads_prepare_reading(const struct ht_thread_table *threads,
				struct ht_reading_job *reading);
/* is_last: the process is ending, so the stacks will go no deeper. */
void ht_threads_write_reading(struct ht_thread_table *threads, const struct ht_reading_job *reading,
			      bool is_last);
/* Finds the names that were set without a hook. */
void ht_threads_read_names(struct ht_thread_table *threads, int proc_fd);
