/*
 * Warns once if the process holds much memory that the heap we saw does not explain. There are two
 * tests. The first needs only the size of the resident set, so it warns at once, but only of a
 * gross excess. The second is for smaller heaps. It takes from the residency readings what is
 * *hidden*: resident in mappings that hold no traced block, and are neither stacks nor files. It
 * waits for the end, since the traced heap may yet outgrow that.
 */
#pragma once

#include "preload/writer/memory/memory.h"

struct ht_unseen_watch {
	const struct ht_control *control;
	const struct ht_memory_tracker *memory;
	const struct ht_heap *heap;
	struct ht_output *output;
	uint64_t older_bytes;	  /* What may have been allocated before the recording began. */
	uint64_t anonymous_bytes; /* As of the last check. */
	bool has_warned;

	bool has_other_malloc;	  /* The recording names an allocator that maps its own memory. */
	uint64_t read_bytes;	  /* The resident set at the last reading that was looked at. */
	uint64_t hidden_bytes;	  /* The most at any reading. */
	uint64_t mapped_directly; /* All that the program has ever mapped: anonymous memory, */
	uint64_t mapped_files;	  /* and files. */
};

struct ht_unseen_watch ht_unseen_watch_start(const struct ht_control *control,
					     const struct ht_memory_tracker *memory,
					     const struct ht_heap *heap, struct ht_output *output);
/* Call before the note is applied. A watch that is all zeros ignores it. */
void ht_unseen_watch_note(struct ht_unseen_watch *watch, const struct ht_note_header *note);
/*
 * Call after a drain, with the resident anonymous pages; the rings are shared, and not among them.
 * is_last says that no more events are on their way.
 */
void ht_unseen_watch_check(struct ht_unseen_watch *watch, uint64_t anonymous_pages, bool is_last);
/* Looks at a new reading while the mappings are still those that it found. */
void ht_unseen_watch_before_drain(struct ht_unseen_watch *watch);
