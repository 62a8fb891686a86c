#include "analyzer/views/memory_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "analyzer/profile/names.h"
#include "common/base/figure.h"

enum {
	NOTABLE_RESIDENT_BYTES = 12 << 20,
	NOTABLE_RESERVED_BYTES = 100 << 20,
	NOTABLE_SHARE = 4
};

static void add_row(struct ht_memory_table *table, const char *key, const char *label,
		    struct ht_footprint footprint, bool is_part)
{
	ht_push(&table->rows, (struct ht_memory_row){ footprint, key, label, 0, is_part });
}

/* A large reservation is worth a line even if it is not resident. */
static int64_t weight(const struct ht_memory_row *row)
{
	return row->footprint.resident + row->footprint.reserved / 16;
}

static int heaviest_first(const void *a, const void *b)
{
	const struct ht_memory_row *first = a, *second = b;
	int order = ht_compare(weight(second), weight(first));
	return order ? order : strcmp(first->label, second->label);
}

static struct ht_memory_row part_for(struct ht_folding *folding, const struct ht_memory_area *area)
{
	struct ht_memory_row part = { .key = area->kind == HT_MAPPING_FILE ? "file" : "site",
				      .label = ht_profile_string(folding->profile, area->name),
				      .is_part = true };
	if (area->trace) {
		struct ht_ascent ascent;
		part.span = ht_folding_site(folding, area->trace, &ascent);
		part.label = ht_span_at(folding, part.span)->name;
	} else if (!area->name) {
		part.label = "[no call seen]";
	}
	return part;
}

static void add_parts(struct ht_memory_table *table, struct ht_folding *folding,
		      enum ht_mapping_kind kind, size_t most)
{
	size_t first = table->rows.count;
	struct ht_index_map rows = { 0 };
	ht_for_each (area, &folding->profile->memory.areas) {
		if (area->kind != kind || !area->footprint.reserved)
			continue;
		struct ht_memory_row part = part_for(folding, area);
		uint64_t key = ht_pair(part.span, part.span ? 0 : area->name);
		if (!ht_index_map_get(&rows, key)) {
			ht_push(&table->rows, part);
			ht_map_put(&rows, key, table->rows.count);
		}
		ht_footprint_add(&table->rows.items[ht_index_map_get(&rows, key) - 1].footprint,
				 area->footprint, 1);
	}
	ht_index_map_deinit(&rows);

	size_t count = table->rows.count - first;
	qsort(table->rows.items + first, count, sizeof(*table->rows.items), heaviest_first);
	if (count <= most + 1)
		return;
	struct ht_footprint rest = { 0 };
	while (table->rows.count > first + most)
		ht_footprint_add(&rest, table->rows.items[--table->rows.count].footprint, 1);
	add_row(table, "other", "[other]", rest, true);
}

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
	for (size_t i = 0; i < HT_COUNT(trim_remedies); i++) {
		bool is_glibc = i == HT_COUNT(trim_remedies) - 1;
		bool is_used = is_glibc && !profile->allocators.count;
		ht_for_each (name, &profile->allocators)
			is_used |= ht_starts_with(*name, trim_remedies[i].allocator);
		if (is_used && (!is_glibc || !list->length || is_glibc_notable))
			ht_text_printf(list, "%s, ", trim_remedies[i].remedy);
	}
}

/* Returns false if too little of the heap is free to report. */
static bool find_free_heap(struct ht_messages *findings, const struct ht_profile *profile,
			   const struct ht_reading *reading, const char *when)
{
	struct ht_heap_split heap = ht_split_heap(reading);
	if (heap.free.resident < NOTABLE_RESIDENT_BYTES ||
	    heap.free.resident < heap.all.resident / NOTABLE_SHARE)
		return false;
	double percent = 100 * (double)heap.free.resident / (double)heap.all.resident;
	const char *share = percent < 42 ? "much" : percent <= 58 ? "about half" : "most";
	struct ht_text remedies = { 0 };
	list_trim_remedies(&remedies, profile, reading);
	ht_messages_add(
		findings,
		"%s%s of the resident heap is free or overhead (%.0f%%: %s of %s). It is "
		"fragmented, or the allocator keeps what was freed, or the blocks are tiny; "
		"%sallocating long-lived blocks together or another allocator may help",
		when, share, percent, ht_format_bytes(heap.free.resident).text,
		ht_format_bytes(heap.all.resident).text, ht_text_string(&remedies));
	ht_text_deinit(&remedies);
	return true;
}

static void find_in_heap(struct ht_messages *findings, const struct ht_profile *profile)
{
	const struct ht_memory *memory = &profile->memory;
	const struct ht_reading *reading = &memory->reading;
	struct ht_footprint arenas = reading->of_kind[HT_MAPPING_ARENA];
	if (is_mostly_reserved(arenas, reading->kernel))
		ht_messages_add(
			findings,
			"glibc has reserved %s for malloc arenas, 64 MiB at a time, but only %s of "
			"it "
			"is resident. The rest takes address space, not memory; MALLOC_ARENA_MAX=2 "
			"limits it",
			ht_format_bytes(arenas.reserved).text,
			ht_format_bytes(arenas.resident).text);
	int64_t outside = reading->live_bytes - ht_split_heap(reading).live.accessible;
	if (outside >= NOTABLE_RESIDENT_BYTES && outside >= reading->live_bytes / NOTABLE_SHARE)
		ht_messages_add(findings,
				"%s of live blocks lie in mappings that are not known to be the "
				"allocator's, and so are in other rows",
				ht_format_bytes(outside).text);
	if (memory->has_older_heap || find_free_heap(findings, profile, reading, "") ||
	    memory->is_at_time)
		return;
	char when[64];
	snprintf(when, sizeof(when), "at another time (--at %" PRId64 "ms), ", memory->emptiest.ms);
	find_free_heap(findings, profile, &memory->emptiest, when);
}

static void find_outside_heap(struct ht_messages *findings, const struct ht_profile *profile)
{
	const struct ht_reading *reading = &profile->memory.reading;
	struct ht_footprint stacks = reading->of_kind[HT_MAPPING_STACK];
	struct ht_footprint other = reading->of_kind[HT_MAPPING_ANONYMOUS];
	if (is_mostly_reserved(stacks, reading->kernel))
		ht_messages_add(
			findings,
			"thread stacks reserve %s, but only %s of it is resident; --threads "
			"shows what each thread needs",
			ht_format_bytes(stacks.reserved).text,
			ht_format_bytes(stacks.resident).text);
	if (other.resident >= NOTABLE_RESIDENT_BYTES &&
	    other.resident > reading->kernel.resident / 2)
		ht_messages_add(findings,
				"most of the resident set (%s) was mapped directly, so the heap's "
				"figures leave it out; --pages-as-heap --tree shows the callers",
				ht_format_bytes(other.resident).text);
	int64_t peak = profile->totals.peak_rss_bytes, missed = peak - reading->kernel.resident;
	if (!profile->memory.is_at_time && missed >= NOTABLE_RESIDENT_BYTES && missed > peak / 20)
		ht_messages_add(findings,
				"the resident set peaked at %s between samples; this is the "
				"largest that was sampled",
				ht_format_bytes(peak).text);
}

void ht_memory_table_init(struct ht_memory_table *table, struct ht_folding *folding,
			  size_t most_parts)
{
	const struct ht_memory *memory = &folding->profile->memory;
	const struct ht_footprint *of_kind = memory->reading.of_kind;
	*table = (struct ht_memory_table){ .total = memory->reading.kernel };
	struct ht_heap_split heap = ht_split_heap(&memory->reading);
	add_row(table, "heap", "allocator's heap", heap.all, false);
	add_row(table, "live", "live blocks", heap.live, true);
	add_row(table, "free",
		memory->has_older_heap ? "free, overhead, or blocks older than the recording"
				       : "free or overhead",
		heap.free, true);
	add_row(table, "stacks", "thread stacks", of_kind[HT_MAPPING_STACK], false);
	add_row(table, "anonymous", "other anonymous mappings", of_kind[HT_MAPPING_ANONYMOUS],
		false);
	add_parts(table, folding, HT_MAPPING_ANONYMOUS, most_parts);
	add_row(table, "files", "mapped files and code", of_kind[HT_MAPPING_FILE], false);
	add_parts(table, folding, HT_MAPPING_FILE, most_parts);
	add_row(table, "heaptrace", "heaptrace's own", of_kind[HT_MAPPING_OWN], false);

	struct ht_footprint remainder = table->total;
	for (enum ht_mapping_kind kind = 0; kind < HT_MAPPING_KIND_COUNT; kind++)
		ht_footprint_add(&remainder, of_kind[kind], -1);
	add_row(table, "remainder", "remainder", remainder, false);
	find_in_heap(&table->findings, folding->profile);
	find_outside_heap(&table->findings, folding->profile);
}

void ht_memory_table_deinit(struct ht_memory_table *table)
{
	free(table->rows.items);
	ht_messages_deinit(&table->findings);
}
