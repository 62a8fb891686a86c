#include "preload/writer/memory/unseen.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/base/figure.h"
#include "common/proc/status.h"
#include "preload/writer/base/failure.h"

enum {
	MEGABYTE = 1000 * 1000,
	SMALLEST_BYTES = 64 * MEGABYTE,
	SMALLEST_HEAP_BYTES = 15 * MEGABYTE, /* 16 MB, of which a little may be untouched. */
	TIMES_THE_HEAP = 4,
	SMALLEST_CHUNK = 32,  /* Of glibc's malloc. */
	SAMPLES_OF_MARGIN = 4 /* A sampled heap's peak is only an estimate. */
};

static uint64_t bytes_of(uint64_t pages)
{
	return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool has_older_memory(const struct ht_control *control)
{
	return control->start.attached || control->start.role == HT_ROLE_CHILD;
}

struct ht_unseen_watch ht_unseen_watch_start(const struct ht_control *control,
					     const struct ht_memory_tracker *memory,
					     const struct ht_heap *heap, struct ht_output *output)
{
	struct ht_unseen_watch watch = {
		.control = control, .memory = memory, .heap = heap, .output = output
	};
	/* All that is writable counts, resident or not: an older block may be touched later. */
	if (has_older_memory(control))
		watch.older_bytes = bytes_of(ht_traced_process_pages(memory->process).data);
	return watch;
}

/* The most that the traced heap's peak so far can be. */
static uint64_t heap_limit(const struct ht_unseen_watch *watch)
{
	return ht_heap_current_totals(watch->heap).peak_bytes +
	       SAMPLES_OF_MARGIN * watch->control->start.sample_bytes;
}

static void warn_if_unexplained(struct ht_unseen_watch *watch)
{
	uint64_t peak = ht_heap_current_totals(watch->heap).peak_bytes;
	uint64_t heap = heap_limit(watch);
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

/* An allocator maps all of its memory from a few places in its code. */
static uint64_t source_of(const struct ht_area_table *areas, uint32_t index)
{
	return areas->all.items[index].caller ? areas->all.items[index].caller : index;
}

/* Finds the sources of the mappings that hold recent blocks, or have held them. */
static void find_traced_sources(const struct ht_unseen_watch *watch, struct ht_index_map *sources)
{
	const struct ht_mappings *mappings = &watch->memory->mappings;
	const struct ht_live_blocks *live = &watch->heap->live;
	for (size_t i = 0; i <= live->recent_mask; i++) {
		const struct ht_recent_block *block = &live->recent[i];
		bool is_pools = sizeof(void *) == sizeof(uint64_t) && block->address > INT64_MAX;
		const struct ht_range *range =
			block->address ? ht_mappings_at(mappings, ht_untagged(block->address))
				       : NULL;
		if (!range)
			continue;
		/* glibc unmaps a large block, and the program's own mapping may take its place. */
		if (block->info || is_pools || watch->has_other_malloc ||
		    !mappings->areas.all.items[range->tag].caller)
			ht_check_memory(ht_index_map_put(
				sources, source_of(&mappings->areas, range->tag), 1));
	}
}

/* What was resident at the last reading in anonymous mappings from other sources than these. */
static uint64_t resident_outside(const struct ht_unseen_watch *watch,
				 const struct ht_index_map *sources)
{
	const struct ht_area_table *areas = &watch->memory->mappings.areas;
	uint64_t bytes = 0;
	for (uint32_t i = 0; i < areas->all.count; i++) {
		const struct ht_mapped_area *area = &areas->all.items[i];
		if (area->kind == HT_MAPPING_ANONYMOUS &&
		    (area->trace || !has_older_memory(watch->control)) &&
		    !ht_index_map_get(sources, source_of(areas, i)))
			bytes += area->written.resident;
	}
	return bytes;
}

static uint64_t resident_of_kind(const struct ht_unseen_watch *watch, enum ht_mapping_kind kind)
{
	const struct ht_area_table *areas = &watch->memory->mappings.areas;
	uint64_t bytes = 0;
	for (size_t i = 0; i < areas->all.count; i++)
		bytes +=
			areas->all.items[i].kind == kind ? areas->all.items[i].written.resident : 0;
	return bytes;
}

static uint64_t excess(uint64_t bytes, uint64_t limit)
{
	return bytes > limit ? bytes - limit : 0;
}

/* A generous bound on what glibc's malloc needs for the blocks that we have seen. */
static uint64_t glibc_limit(const struct ht_unseen_watch *watch)
{
	return TIMES_THE_HEAP * heap_limit(watch) +
	       SMALLEST_CHUNK * ht_heap_current_totals(watch->heap).allocations;
}

/* An allocator that calls sbrk shares glibc's mapping, so only an excess there can be told. */
static uint64_t hidden_below_break(const struct ht_unseen_watch *watch)
{
	/* Samples do not tell the number of tiny blocks. */
	if (watch->has_other_malloc || has_older_memory(watch->control) ||
	    watch->control->start.sample_bytes)
		return 0;
	return excess(resident_of_kind(watch, HT_MAPPING_HEAP), glibc_limit(watch));
}

static bool is_most_of_heap(const struct ht_unseen_watch *watch, uint64_t hidden)
{
	uint64_t peak = ht_heap_current_totals(watch->heap).peak_bytes;
	return hidden > heap_limit(watch) && hidden + peak >= SMALLEST_HEAP_BYTES;
}

static void look_at_new_reading(struct ht_unseen_watch *watch)
{
	uint64_t resident = watch->memory->residency.total.resident;
	if (resident == watch->read_bytes || watch->has_warned)
		return;
	watch->read_bytes = resident;
	struct ht_index_map sources = { 0 };
	uint64_t below_break = hidden_below_break(watch);
	uint64_t at_most = below_break + resident_outside(watch, &sources);
	/* The search costs a pass over the recent blocks, so it is only for a notable rise. */
	if (at_most <= watch->hidden_bytes + watch->hidden_bytes / 8 ||
	    !is_most_of_heap(watch, at_most))
		return;
	find_traced_sources(watch, &sources);
	watch->hidden_bytes =
		MAX(watch->hidden_bytes, below_break + resident_outside(watch, &sources));
	ht_index_map_deinit(&sources);
}

void ht_unseen_watch_before_drain(struct ht_unseen_watch *watch)
{
	if (watch->memory)
		look_at_new_reading(watch);
}

void ht_unseen_watch_note(struct ht_unseen_watch *watch, const struct ht_note_header *note)
{
	const char *payload = (const char *)(note + 1);
	if (!watch->memory)
		return;
	/* The names of the others are of the form "tcmalloc in libtcmalloc.so.4". */
	if (note->kind == HT_NOTE_ALLOCATOR && memmem(payload, note->size, " in ", strlen(" in ")))
		watch->has_other_malloc = true;
	if (note->kind != HT_NOTE_PAGES)
		return;
	const struct ht_page_note *pages = (const void *)payload;
	if (pages->action != HT_PAGES_MAP)
		return;
	if (!(pages->flags & MAP_ANONYMOUS))
		watch->mapped_files += pages->size;
	else if (!pages->is_from_libc)
		watch->mapped_directly += pages->size;
}

/*
 * A short run may map memory, use it and unmap it between two readings. The kernel remembers the
 * peak of the resident set, and we take from that whatever else might account for it.
 */
static uint64_t hidden_between_readings(const struct ht_unseen_watch *watch)
{
	if (watch->has_other_malloc || has_older_memory(watch->control) || !watch->read_bytes ||
	    watch->control->ending != HT_ENDING_EXIT ||
	    !is_most_of_heap(watch, watch->mapped_directly))
		return 0;
	uint64_t peak =
		ht_proc_status_read(watch->memory->process->proc_fd, "status").peak_resident_bytes;
	uint64_t others = watch->read_bytes + watch->mapped_files + glibc_limit(watch);
	return MIN(watch->mapped_directly, excess(peak, others));
}

static void warn_if_hidden(struct ht_unseen_watch *watch)
{
	if (watch->has_warned || watch->control->heap_is_partial)
		return;
	uint64_t between = hidden_between_readings(watch),
		 hidden = MAX(watch->hidden_bytes, between);
	if (!is_most_of_heap(watch, hidden))
		return;
	watch->has_warned = true;
	uint64_t peak = ht_heap_current_totals(watch->heap).peak_bytes;
	ht_print_warning(
		watch->output,
		"Resident anonymous memory outside the heap reached %s, and the heap seen "
		"peaked at only %s. The program has an allocator or garbage collector of its "
		"own, or calls mmap itself; `heaptrace-analyze --pages-as-heap` shows the "
		"callers, and heaptrace.h can report a pool's blocks",
		ht_format_bytes((int64_t)hidden).text, ht_format_bytes((int64_t)peak).text);
}

void ht_unseen_watch_check(struct ht_unseen_watch *watch, uint64_t anonymous_pages, bool is_last)
{
	/* A figure may include blocks that are still in the rings, so it waits for one drain. */
	warn_if_unexplained(watch);
	watch->anonymous_bytes = bytes_of(anonymous_pages);
	look_at_new_reading(watch);
	if (!is_last)
		return;
	warn_if_unexplained(watch);
	warn_if_hidden(watch);
}
