/* The threads that are running: their names and their stacks. */
#pragma once

#include "common/base/index_map.h"
#include "common/base/range_map.h"
#include "preload/protocol/protocol.h"
#include "preload/writer/output.h"
#include "preload/writer/pages/survey.h"

struct ht_running_thread {
	struct ht_thread_note identity;
	struct ht_stack_note stack; /* `used` is the most that has been written. */
	bool is_overstated;	    /* That figure may be, by a huge page. */
	uint32_t creation_trace;
	uint32_t creator;
	struct ht_range remapped;
};

struct ht_threads {
	HT_ARRAY(struct ht_running_thread) running;
	struct ht_index_map by_number; /* Both hold an index plus 1. */
	struct ht_index_map by_tid;
	/* The latest that were given to threads which had not announced themselves. */
	struct ht_thread_note early_names[256];
	size_t early_name_count;
	struct ht_output *output;
};

/* NULL if it has ended. Valid until a thread starts or ends. */
struct ht_running_thread *ht_threads_find(struct ht_threads *threads, uint32_t number);

void ht_threads_start(struct ht_threads *threads, const struct ht_thread_note *note,
		      uint32_t creator, uint32_t trace);
/* The note names the thread by its kernel id. */
void ht_threads_rename(struct ht_threads *threads, const struct ht_thread_note *note);
void ht_threads_note_stack(struct ht_threads *threads, const struct ht_stack_note *note,
			   const struct ht_survey *survey);
void ht_threads_end(struct ht_threads *threads, const struct ht_thread_note *note);

void ht_threads_prepare_survey(const struct ht_threads *threads, struct ht_survey *survey);
/* is_last: the process is ending, so the stacks will go no deeper. */
void ht_threads_write_survey(struct ht_threads *threads, const struct ht_survey *survey,
			     bool is_last);
/* Finds the names that were set without a hook. */
void ht_threads_read_names(struct ht_threads *threads, int proc_fd);
