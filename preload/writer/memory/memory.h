/*
 * Explains all of the program's memory, heap or not. It follows the mappings and the threads, and
 * has their residency read from time to time. This is the folder's face to the main loop and to
 * notes.
 *
 * Mappings come from four places: the kernel's list at the start, the notes of calls such as mmap,
 * the segments of each module that is loaded, and the queue in which the shim announces its own.
 */
#pragma once

#include "preload/writer/base/process.h"
#include "preload/writer/memory/residency.h"

struct ht_memory_tracker {
	struct ht_pages_control *pages;
	const struct ht_traced_process *process;

	struct ht_mappings mappings;
	struct ht_thread_table threads;
	struct ht_residency residency;
	struct ht_maps maps;			 /* The kernel's list, as last read here. */
	struct ht_call_origin loader_caller;	 /* The last call to dlopen. */
	HT_ARRAY(struct ht_range) early_modules; /* Those loaded before mappings were followed. */
	enum ht_map_coverage coverage;		 /* Of the last `#pages` record. */

	/* As they were before the last drain. */
	uint32_t own_claimed;
	uint32_t reading_asked;
};

/* Borrows everything. It only reads from the heap. */
void ht_memory_init(struct ht_memory_tracker *memory, struct ht_pages_control *pages,
		    const struct ht_traced_process *process, const struct ht_heap *heap,
		    struct ht_output *output);
/* Opens the files in /proc that readings need. If it cannot, the recording goes without them. */
void ht_memory_start(struct ht_memory_tracker *memory, bool is_attached);

/* The main loop calls these around each drain. */
void ht_memory_before_drain(struct ht_memory_tracker *memory);
void ht_memory_after_drain(struct ht_memory_tracker *memory);
/* Call after each look at the resident set, whether or not a `c` record was written. */
void ht_memory_tick(struct ht_memory_tracker *memory, uint64_t now_ns, uint64_t resident_pages);
void ht_memory_change_module(struct ht_memory_tracker *memory,
			     const struct ht_module_change *change);
/* Takes the last reading, while the program waits for its file. */
void ht_memory_finish(struct ht_memory_tracker *memory);

void ht_memory_note_pages(struct ht_memory_tracker *memory, const struct ht_page_note *note,
			  struct ht_call_origin origin);
void ht_memory_note_stack(struct ht_memory_tracker *memory, const struct ht_stack_note *note);
