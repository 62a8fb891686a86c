#include "preload/writer/memory/unseen.h"

#include <inttypes.h>
#include <unistd.h>

enum {
	MEGABYTE = 1000 * 1000,
	SMALLEST_BYTES = 64 * MEGABYTE,
	TIMES_THE_HEAP = 4,
	SAMPLES_OF_MARGIN = 4 /* A sampled heap's peak is only an estimate. */
};

static uint64_t bytes_of(uint64_t pages)
{
	return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

struct ht_unseen_watch ht_unseen_watch_start(const struct ht_control *control,
					     const struct ht_traced_process *process,
					     const struct ht_heap *heap, struct ht_output *output)
{
	struct ht_unseen_watch watch = { .control = control, .heap = heap, .output = output };
	/* All that is writable counts, resident or not: an older block may be touched later. */
	if (control->start.attached || control->start.role == HT_ROLE_CHILD)
		watch.older_bytes = bytes_of(ht_traced_process_pages(process).data);
	return watch;
}

static void warn_if_unexplained(struct ht_unseen_watch *watch)
{
	uint64_t peak = ht_heap_current_totals(watch->heap).peak_bytes;
	uint64_t heap = peak + SAMPLES_OF_MARGIN * watch->control->start.sample_bytes;
	if (watch->has_warned || watch->control->heap_is_partial ||
	    watch->anonymous_bytes <= watch->older_bytes + SMALLEST_BYTES ||
	    watch->anonymous_bytes <= watch->older_bytes + TIMES_THE_HEAP * heap)
		return;
	watch->has_warned = true;
	ht_print_warning(watch->output,
			 "Resident anonymous memory reached %" PRIu64
			 " MB when the heap seen had peaked at %.1f MB. The rest is mmap, an "
			 "allocator or garbage collector of the program's own, stacks, or the "
			 "allocator's overhead; `heaptrace-analyze --memory` shows which, and "
			 "heaptrace.h can report a pool's blocks",
			 watch->anonymous_bytes / MEGABYTE, (double)peak / MEGABYTE);
}

void ht_unseen_watch_check(struct ht_unseen_watch *watch, uint64_t anonymous_pages, bool is_last)
{
	/* A figure may include blocks that are still in the rings, so it waits for one drain. */
	warn_if_unexplained(watch);
	watch->anonymous_bytes = bytes_of(anonymous_pages);
	if (is_last)
		warn_if_unexplained(watch);
}
