#include "preload/writer/memory/memory.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "common/base/seccomp_probe.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/memory/reconcile.h"

/* systemd's usual seccomp filter kills a process for this. We have inherited the program's. */
static bool try_mincore(void)
{
	unsigned char state;
	return mincore((void *)((uintptr_t)&state & -(uintptr_t)getpagesize()), 1, &state) == 0;
}

void ht_memory_init(struct ht_memory_tracker *memory, struct ht_pages_control *pages,
		    const struct ht_traced_process *process, const struct ht_heap *heap,
		    struct ht_output *output)
{
	*memory = (struct ht_memory_tracker){
		.pages = pages,
		.process = process,
		.mappings = { .output = output, .page_size = (uint64_t)getpagesize() },
		.threads = { .output = output },
		.residency = { .pages = pages,
			       .mappings = &memory->mappings,
			       .threads = &memory->threads,
			       .heap = heap,
			       .output = output },
	};
}

void ht_memory_start(struct ht_memory_tracker *memory, bool is_attached)
{
	ht_residency_init(&memory->residency, memory->process->proc_fd);
	memory->pages->allows_mincore = !is_attached && ht_seccomp_allows(try_mincore);
}

static struct ht_range range_of_kind(struct ht_memory_tracker *memory, enum ht_mapping_kind kind,
				     uint32_t trace, uint64_t start, uint64_t size)
{
	return (struct ht_range){ .start = start,
				  .end = start + size,
				  .tag = ht_areas_find(&memory->mappings.areas, kind, trace, ""),
				  .protection = PROT_READ | PROT_WRITE };
}

/* Adds what the kernel lists of it: a child need not have inherited what its parent announced. */
static void add_listed_parts(struct ht_memory_tracker *memory, struct ht_range own)
{
	for (size_t i = 0; i < memory->maps.entries.count; i++) {
		const struct ht_maps_entry *entry = &memory->maps.entries.items[i];
		struct ht_range part = own;
		part.start = MAX(own.start, entry->start);
		part.end = MIN(own.end, entry->end);
		part.protection = entry->protection;
		bool is_grown_stack = strcmp(ht_maps_name(&memory->maps, entry), "[stack]") == 0;
		/* The kernel may have merged it with a neighbour that we know already. */
		for (const struct ht_range *known;
		     part.start < part.end &&
		     (known = ht_mappings_at(&memory->mappings, part.start));)
			part.start = known->end;
		if (part.start < part.end && !is_grown_stack)
			ht_mappings_add(&memory->mappings, part, 0);
	}
}

static void take_own_mappings(struct ht_memory_tracker *memory, bool only_if_listed)
{
	struct ht_pages_control *pages = memory->pages;
	for (uint32_t at = pages->own_taken; at != memory->own_claimed; pages->own_taken = ++at) {
		struct ht_own_mapping *entry = &pages->own[at % HT_OWN_QUEUE];
		/* The shim stores `start` last, so 0 means that the entry is not yet complete. */
		uint64_t start = atomic_exchange(&entry->start, 0);
		if (!start)
			break;
		struct ht_range own = range_of_kind(memory, HT_MAPPING_OWN, 0, start, entry->size);
		own.birth = entry->time;
		if (only_if_listed)
			add_listed_parts(memory, own);
		else
			ht_mappings_add(&memory->mappings, own, 0);
	}
}

/* The kernel lists a module's zeroed data (.bss) as anonymous. We count it with the file. */
static void add_module_data(struct ht_memory_tracker *memory, const struct ht_range *module)
{
	const char *path = "";
	const struct ht_maps_entry *entries = memory->maps.entries.items;
	size_t count = memory->maps.entries.count;
	for (size_t at = ht_partition_point(count, i, entries[i].end <= module->start);
	     at < count && entries[at].start < module->end; at++) {
		const struct ht_maps_entry *entry = &entries[at];
		const char *name = ht_maps_name(&memory->maps, entry);
		struct ht_range data = { .start = MAX(entry->start, module->start),
					 .end = MIN(entry->end, module->end),
					 .protection = entry->protection };
		if (*name) {
			path = name;
		} else if (*path && !ht_mappings_at(&memory->mappings, data.start)) {
			data.tag = ht_areas_find(&memory->mappings.areas, HT_MAPPING_FILE, 0, path);
			ht_mappings_add(&memory->mappings, data, 0);
		}
	}
}

static void begin_mappings(struct ht_memory_tracker *memory)
{
	memory->mappings.is_followed = true;
	bool is_listed = ht_read_traced_maps(&memory->maps, memory->process->maps);
	take_own_mappings(memory, is_listed);
	for (size_t i = 0; is_listed && i < memory->early_modules.count; i++)
		add_module_data(memory, &memory->early_modules.items[i]);
	if (is_listed)
		ht_mappings_reconcile(&memory->mappings, &memory->maps, 0, UINT64_MAX,
				      HT_UNKNOWN_ORIGIN);
	memory->coverage =
		memory->pages->coverage == HT_PAGES_ALL ? HT_COVERAGE_ALL : HT_COVERAGE_INTERPOSED;
	ht_print_record(memory->mappings.output, HT_RECORD_PAGES, .pages = memory->coverage);
}

void ht_memory_before_drain(struct ht_memory_tracker *memory)
{
	memory->reading_asked = memory->pages->reading.asked;
	ht_residency_before_drain(&memory->residency);
	memory->own_claimed = memory->pages->own_claimed;
}

void ht_memory_after_drain(struct ht_memory_tracker *memory)
{
	struct ht_request *request = &memory->pages->reading;
	if (memory->mappings.is_followed)
		take_own_mappings(memory, false);
	if (memory->mappings.is_followed && memory->coverage != HT_COVERAGE_OVERWRITTEN &&
	    memory->pages->is_overwritten) {
		memory->coverage = HT_COVERAGE_OVERWRITTEN;
		ht_print_record(memory->mappings.output, HT_RECORD_PAGES,
				.pages = memory->coverage);
	}
	ht_residency_after_drain(&memory->residency);
	if (memory->reading_asked == request->answered)
		return;
	/* A thread that asked only to have its stack measured has been served by the drain. */
	if (memory->mappings.is_followed)
		ht_residency_read_peak(&memory->residency);
	else if (memory->pages->coverage)
		begin_mappings(memory);
	ht_answer_request(request, memory->reading_asked);
}

void ht_memory_tick(struct ht_memory_tracker *memory, uint64_t now_ns, uint64_t resident_pages)
{
	ht_residency_tick(&memory->residency, now_ns, resident_pages);
}

void ht_memory_finish(struct ht_memory_tracker *memory)
{
	ht_threads_read_names(&memory->threads, memory->process->proc_fd);
	ht_residency_read_last(&memory->residency);
}

/* Another thread may already have mapped something where the module was. A call made that. */
static void remove_module(struct ht_mappings *mappings, uint64_t start, uint64_t end)
{
	const struct ht_range *range;
	for (uint64_t at = start;
	     (range = ht_range_map_next(&mappings->ranges, at)) && range->start < end;) {
		at = range->end;
		if (range->birth || mappings->areas.all.items[range->tag].kind == HT_MAPPING_OWN) {
			ht_mappings_remove(mappings, start, range->start, 0);
			start = at;
		}
	}
	if (start < end)
		ht_mappings_remove(mappings, start, end, 0);
}

/*
 * The path that the kernel's list has for the module, without reading that list. A link in
 * map_files is named by the exact bounds of a mapping, and the kernel may have joined some
 * segments.
 */
static const char *mapped_path(int proc_fd, const struct ht_module_change *module,
			       char path[static PATH_MAX])
{
	for (size_t i = 0; i < MIN(module->segment_count, HT_MAX_SEGMENTS); i++) {
		char link[48];
		snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64,
			 module->segments[i].start, module->segments[i].file_end);
		ssize_t length = readlinkat(proc_fd, link, path, PATH_MAX - 1);
		if (length > 0) {
			path[length] = '\0';
			return path;
		}
	}
	return module->name;
}

/* The loader reserves the module's whole span, and leaves the gaps between segments inaccessible.
 */
static void add_module(struct ht_memory_tracker *memory, const struct ht_module_change *change,
		       struct ht_range span)
{
	struct ht_mappings *mappings = &memory->mappings;
	struct ht_call_origin origin = memory->loader_caller;
	/* A reading may have come across it while it was being loaded. */
	const struct ht_range *found = ht_range_map_next(&mappings->ranges, span.start);
	if (found && found->start < span.end)
		ht_mappings_remove(mappings, span.start, span.end, 0);

	char buffer[PATH_MAX];
	const char *path = mapped_path(memory->process->proc_fd, change, buffer);
	struct ht_range piece = { .end = span.start,
				  .tag = ht_areas_find(&mappings->areas, HT_MAPPING_FILE,
						       origin.trace, path) };
	for (size_t i = 0; i < MIN(change->segment_count, HT_MAX_SEGMENTS); i++) {
		const struct ht_module_segment *segment = &change->segments[i];
		piece = (struct ht_range){ .start = piece.end,
					   .end = segment->start,
					   .tag = piece.tag };
		ht_mappings_add(mappings, piece, origin.thread);
		piece.start = MAX(piece.start, segment->start);
		piece.end = segment->end;
		piece.protection = segment->protection & (PROT_READ | PROT_WRITE | PROT_EXEC);
		ht_mappings_add(mappings, piece, origin.thread);
	}
}

void ht_memory_change_module(struct ht_memory_tracker *memory,
			     const struct ht_module_change *change)
{
	struct ht_mappings *mappings = &memory->mappings;
	struct ht_range span = { .start = change->start & -mappings->page_size,
				 .end = roundup(change->end, mappings->page_size) };
	if (mappings->is_followed && change->loaded)
		add_module(memory, change, span);
	else if (mappings->is_followed)
		remove_module(mappings, span.start, span.end);
	else if (change->loaded)
		ht_check_memory(ht_array_push(&memory->early_modules, span));
}

void ht_memory_note_pages(struct ht_memory_tracker *memory, const struct ht_page_note *note,
			  struct ht_call_origin origin)
{
	struct ht_running_thread *thread = ht_threads_find(&memory->threads, origin.thread);
	if (note->action == HT_PAGES_LOAD)
		memory->loader_caller = origin;
	ht_mappings_apply(&memory->mappings, note, origin,
			  thread ? &thread->remapped : &(struct ht_range){ 0 });
}

void ht_memory_note_stack(struct ht_memory_tracker *memory, const struct ht_stack_note *note)
{
	ht_threads_note_stack(&memory->threads, note, &memory->residency.reader.reading);
	const struct ht_running_thread *thread = ht_threads_find(&memory->threads, note->thread);
	bool is_glibcs = note->origin == HT_STACK_FRESH || note->origin == HT_STACK_TOUCHED;
	if (!memory->mappings.is_followed || !thread || !is_glibcs || note->used)
		return;
	/* Its mapping was not seen if glibc is not redirected, or if it is older than a fork. */
	const struct ht_range *range = ht_mappings_at(&memory->mappings, note->low);
	if (!range || memory->mappings.areas.all.items[range->tag].kind != HT_MAPPING_STACK)
		ht_mappings_add(&memory->mappings,
				range_of_kind(memory, HT_MAPPING_STACK, thread->creation_trace,
					      note->low, note->size),
				thread->creator);
}
