#include "analyzer/views/memory_findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "analyzer/profile/names.h"
#include "common/base/figure.h"
#include "common/format/records.h"

enum {
	NOTABLE_RESIDENT_BYTES = 12 << 20,
	NOTABLE_RESERVED_BYTES = 100 << 20,
	NOTABLE_SHARE = 4,
	LASTING_MS = 500
};

/* A part of the resident set. */
struct resident_part {
	int64_t bytes;
	const char *explanation; /* NULL for the free heap. */
};

static bool is_mostly_reserved(struct ht_footprint part, struct ht_footprint total)
{
	return part.reserved >= NOTABLE_RESERVED_BYTES &&
	       part.reserved >= total.reserved / NOTABLE_SHARE &&
	       part.resident < part.reserved / NOTABLE_SHARE;
}

/* How each allocator is made to give free memory back, by the start of its name in a recording. */
static const struct {
	const char *allocator;
	const char *remedy;
} trim_remedies[] = {
	{ "jemalloc", "jemalloc's options background_thread:true and dirty_decay_ms:0" },
	{ "tcmalloc", "MallocExtension_ReleaseFreeMemory(), a higher TCMALLOC_RELEASE_RATE" },
	{ "mimalloc", "mi_collect(true), MIMALLOC_PURGE_DELAY=0" },
	{ "tbbmalloc", "scalable_allocation_command(TBBMALLOC_CLEAN_ALL_BUFFERS, NULL)" },
	{ "glibc", "malloc_trim()" },
};

/*
 * Only glibc's malloc has mappings of the kinds ARENA and BLOCK, and a program that brings another
 * allocator uses that one for most of its heap. So glibc's remedy is given beside another's only if
 * those mappings are a notable part of the heap.
 */
static void list_trim_remedies(struct ht_text *list, const struct ht_profile *profile,
			       const struct ht_reading *reading)
{
	int64_t glibcs = reading->of_kind[HT_MAPPING_ARENA].resident +
			 reading->of_kind[HT_MAPPING_BLOCK].resident;
	bool is_glibc_notable = glibcs >= ht_split_heap(reading).all.resident / NOTABLE_SHARE;
	size_t start = list->length;
	for (size_t i = 0; i < HT_COUNT(trim_remedies); i++) {
		bool is_glibc = i == HT_COUNT(trim_remedies) - 1;
		bool is_used = is_glibc && !profile->allocators.count;
		ht_for_each (name, &profile->allocators)
			is_used |= ht_starts_with(*name, trim_remedies[i].allocator);
		if (is_used && (!is_glibc || list->length == start || is_glibc_notable))
			ht_text_printf(list, "%s, ", trim_remedies[i].remedy);
	}
}

/* The point from which the heap only fell, without a pause, until the program's exit; or NULL. */
static const struct ht_point *start_of_cleanup(const struct ht_profile *profile)
{
	const struct ht_timeline *timeline = &profile->timeline;
	if (strcmp(ht_profile_string(profile, profile->ending), HT_END_EXIT) != 0 ||
	    profile->is_windowed || profile->counts_pages || !timeline->points.count)
		return NULL;
	const struct ht_point *start = ht_last(&timeline->points);
	for (size_t i = timeline->points.count - 1; i-- > 0;) {
		const struct ht_point *point = &timeline->points.items[i];
		if (start->ms - point->ms >= LASTING_MS && point + 1 != start)
			break;
		if (point->max_heap_bytes > start->max_heap_bytes + start->max_heap_bytes / 100)
			start = point;
	}
	return start;
}

/* How many bytes the program had freed by the time of the reading, on its way to exit. */
static int64_t freed_for_exit(const struct ht_profile *profile, const struct ht_reading *reading)
{
	const struct ht_point *start = start_of_cleanup(profile);
	return start && start->ms <= reading->ms + 1
		       ? MAX(start->max_heap_bytes - reading->live_bytes, 0)
		       : 0;
}

static bool is_notable(int64_t part, int64_t whole)
{
	return part >= NOTABLE_RESIDENT_BYTES && part >= whole / NOTABLE_SHARE;
}

/* Returns false if too little of the heap is free to report. */
static bool find_free_heap(struct ht_messages *findings, const struct ht_profile *profile,
			   const struct ht_reading *reading, const char *when)
{
	struct ht_heap_split heap = ht_split_heap(reading);
	if (profile->memory.has_older_heap || !is_notable(heap.free.resident, heap.all.resident))
		return false;
	double percent = 100 * (double)heap.free.resident / (double)heap.all.resident;
	struct ht_text text = { 0 };
	ht_text_printf(&text, "%s%s of the resident heap is free", when,
		       percent < 42    ? "much"
		       : percent <= 58 ? "about half"
				       : "most");
	int64_t freed = freed_for_exit(profile, reading);
	bool is_from_exit = !is_notable(heap.free.resident - freed, heap.all.resident);
	if (is_from_exit && reading->live_bytes < freed / NOTABLE_SHARE) {
		ht_text_printf(
			&text,
			", but only because the program freed %s just before it exited. Until then "
			"those were live blocks; the default report shows their sites",
			ht_format_bytes(freed).text);
	} else {
		ht_text_printf(&text, " or overhead (%.0f%%: %s of %s)", percent,
			       ht_format_bytes(heap.free.resident).text,
			       ht_format_bytes(heap.all.resident).text);
		if (is_from_exit)
			ht_text_printf(&text,
				       ", because the program freed %s just before it exited. That "
				       "matters only where it runs on after freeing; there, ",
				       ht_format_bytes(freed).text);
		else
			ht_text_printf(&text, ". It is fragmented, or the allocator keeps what was "
					      "freed, or the blocks are tiny; ");
		list_trim_remedies(&text, profile, reading);
		ht_text_printf(
			&text,
			"allocating long-lived blocks together or another allocator may help");
	}
	ht_messages_add(findings, "%s", ht_text_string(&text));
	ht_text_deinit(&text);
	return true;
}

static int largest_part_first(const void *a, const void *b)
{
	return ht_compare(((const struct resident_part *)b)->bytes,
			  ((const struct resident_part *)a)->bytes);
}

/* With `must_lead`, the largest part is named however small it is. Returns whether the free heap
 * was. */
static bool find_in_resident_set(struct ht_messages *findings, const struct ht_profile *profile,
				 bool must_lead)
{
	const struct ht_reading *reading = &profile->memory.reading;
	struct ht_heap_split heap = ht_split_heap(reading);
	struct resident_part parts[] = {
		{ heap.free.resident, NULL },
		{ heap.live.resident, "is live blocks; the default report shows their sites" },
		{ reading->of_kind[HT_MAPPING_ANONYMOUS].resident,
		  "was mapped directly, so the heap's figures leave it out; --pages-as-heap --tree "
		  "shows the callers" },
		{ reading->of_kind[HT_MAPPING_FILE].resident,
		  "is mapped files and code, which other processes can share" },
		{ reading->of_kind[HT_MAPPING_STACK].resident,
		  "is thread stacks; --threads shows how much each has used" },
		{ reading->of_kind[HT_MAPPING_OWN].resident,
		  "is heaptrace's own, which the program does not have when it is not traced" },
	};
	qsort(parts, HT_COUNT(parts), sizeof(*parts), largest_part_first);
	int64_t all = reading->kernel.resident;
	bool has_free_heap = false;
	for (size_t i = 0; i < HT_COUNT(parts); i++) {
		const char *explanation = parts[i].explanation;
		if (!explanation &&
		    (has_free_heap = find_free_heap(findings, profile, reading, "")))
			continue;
		if (i ? !is_notable(parts[i].bytes, all)
		      : !must_lead && parts[i].bytes < NOTABLE_RESIDENT_BYTES)
			continue;
		ht_messages_add(findings, "%s of the resident set (%s of %s) %s",
				parts[i].bytes > all / 2 ? "most"
				: i			 ? "much"
							 : "the largest part",
				ht_format_bytes(parts[i].bytes).text, ht_format_bytes(all).text,
				explanation ? explanation
					    : "is heap outside the recorded live blocks");
	}
	return has_free_heap;
}

/* What the table itself gets wrong, or misses. */
static void find_doubts(struct ht_messages *findings, const struct ht_profile *profile)
{
	const struct ht_reading *reading = &profile->memory.reading;
	int64_t outside = reading->live_bytes - ht_split_heap(reading).live.accessible;
	if (is_notable(outside, reading->live_bytes))
		ht_messages_add(findings,
				"%s of live blocks lie in mappings that are not known to be the "
				"allocator's, and so are in other rows",
				ht_format_bytes(outside).text);
	int64_t peak = profile->totals.peak_rss_bytes, missed = peak - reading->kernel.resident;
	if (!profile->memory.is_at_time && missed >= NOTABLE_RESIDENT_BYTES && missed > peak / 20)
		ht_messages_add(findings,
				"the resident set peaked at %s between samples; this is the "
				"largest that was sampled",
				ht_format_bytes(peak).text);
}

static void find_reservations(struct ht_messages *findings, const struct ht_reading *reading)
{
	struct ht_footprint arenas = reading->of_kind[HT_MAPPING_ARENA];
	struct ht_footprint stacks = reading->of_kind[HT_MAPPING_STACK];
	if (is_mostly_reserved(arenas, reading->kernel))
		ht_messages_add(findings,
				"glibc has reserved %s for malloc arenas, 64 MiB at a time, but "
				"only %s of it is resident. The rest takes address space, not "
				"memory; MALLOC_ARENA_MAX=2 limits it",
				ht_format_bytes(arenas.reserved).text,
				ht_format_bytes(arenas.resident).text);
	if (is_mostly_reserved(stacks, reading->kernel))
		ht_messages_add(findings,
				"thread stacks reserve %s, but only %s of it is resident; "
				"--threads shows what each thread needs",
				ht_format_bytes(stacks.reserved).text,
				ht_format_bytes(stacks.resident).text);
}

void ht_add_memory_findings(const struct ht_profile *profile, struct ht_messages *findings)
{
	const struct ht_memory *memory = &profile->memory;
	struct ht_messages reservations = { 0 };
	find_reservations(&reservations, &memory->reading);
	bool has_free_heap = find_in_resident_set(findings, profile, reservations.count != 0);
	find_doubts(findings, profile);
	if (!has_free_heap && !memory->is_at_time) {
		char when[64];
		snprintf(when, sizeof(when), "at another time (--at %" PRId64 "ms), ",
			 memory->emptiest.ms);
		find_free_heap(findings, profile, &memory->emptiest, when);
	}
	ht_for_each (reservation, &reservations)
		ht_messages_add(findings, "%s", *reservation);
	ht_messages_deinit(&reservations);
}
