/* Warns once if the process holds far more anonymous memory than the heap that we saw explains. */
#pragma once

#include "preload/writer/base/process.h"
#include "preload/writer/heap/heap.h"

struct ht_unseen_watch {
	const struct ht_control *control;
	const struct ht_heap *heap;
	struct ht_output *output;
	uint64_t older_bytes;	  /* What may have been allocated before the recording began. */
	uint64_t anonymous_bytes; /* As of the last check. */
	bool has_warned;
};

struct ht_unseen_watch ht_unseen_watch_start(const struct ht_control *control,
					     const struct ht_traced_process *process,
					     const struct ht_heap *heap, struct ht_output *output);
/*
 * Call after a drain, with the resident anonymous pages; the rings are shared, and not among them.
 * is_last says that no more events are on their way.
 */
void ht_unseen_watch_check(struct ht_unseen_watch *watch, uint64_t anonymous_pages, bool is_last);
