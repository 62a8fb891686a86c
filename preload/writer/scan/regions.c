#include "preload/writer/scan/regions.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "preload/writer/scan/allocator_memory.h"

enum {
	NO_ROOT = 0,
	SIDE_STACK_BYTES = 64 << 10, /* The shim has stacks of this size in its own memory. */
	WORDS_PER_READ = 2048
};

struct region_builder {
	struct ht_scan_regions *regions;
	const struct ht_region_sources *sources;
	const struct ht_mappings *mappings;
	struct ht_index_map roots_of_areas;
	struct ht_allocator_memory allocators;
	bool has_failed;
};

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct ht_mapped_area *area_of(const struct region_builder *builder,
					    const struct ht_range *range)
{
	return &builder->mappings->areas.all.items[range->tag];
}

static uint32_t add_root(struct region_builder *builder, struct ht_scan_root root)
{
	root.name = root.name ? root.name : "";
	if (ht_array_push(&builder->regions->roots, root))
		return (uint32_t)builder->regions->roots.count - 1;
	builder->has_failed = true;
	return NO_ROOT;
}

/* Gives the regions between start and end to another root. */
static void assign(struct region_builder *builder, uint64_t start, uint64_t end, uint32_t root)
{
	struct ht_range_map *ranges = &builder->regions->ranges;
	start &= -(uint64_t)sizeof(uintptr_t);
	end &= -(uint64_t)sizeof(uintptr_t);
	for (struct ht_range piece; start < end && ht_range_map_take(ranges, start, end, &piece);) {
		piece.tag = root;
		ht_range_map_add(ranges, piece);
		start = piece.end;
	}
}

static uint32_t root_of_area(struct region_builder *builder, const struct ht_range *range,
			     const char *name)
{
	const struct ht_mapped_area *area = area_of(builder, range);
	if (area->kind == HT_MAPPING_OWN || ht_allocator_owns_area(&builder->allocators, area))
		return NO_ROOT;
	uint32_t root = ht_index_map_get(&builder->roots_of_areas, range->tag);
	if (root)
		return root;
	name = *area->name ? area->name : name;
	root = add_root(builder, (struct ht_scan_root){
					 .kind = HT_ROOT_MAPPING,
					 .trace = area->caller ? area->trace : 0,
					 .name = name,
					 /* Most of what no call has mapped is the loader's. */
					 .is_secondary = !area->caller,
					 .may_have_variables = !area->caller,
					 .is_c_library = starts_with(ht_base_name(name), "libc.so"),
				 });
	builder->has_failed |=
		root && !ht_index_map_put(&builder->roots_of_areas, range->tag, root);
	return root;
}

/* Reading a device could disturb it, and pages that nobody has written hold no pointers. */
static bool may_hold_pointers(const struct ht_maps_entry *entry, const char *name)
{
	if (entry->is_device || starts_with(name, "/memfd:heaptrace ") ||
	    (starts_with(name, "/dev/") && !starts_with(name, "/dev/zero") &&
	     !starts_with(name, "/dev/shm/") && !starts_with(name, "/dev/hugepages/")))
		return false;
	if (!entry->is_shared)
		return entry->has_private_pages;
	bool is_memory = starts_with(name, "/dev/") || starts_with(name, "/memfd:") ||
			 starts_with(name, "/SYSV");
	return (is_memory || entry->protection & PROT_WRITE) &&
	       (entry->resident || entry->has_private_pages);
}

static void add_mapping(struct region_builder *builder, uint32_t index)
{
	const struct ht_maps *maps = &builder->regions->maps;
	const struct ht_maps_entry *entry = &maps->entries.items[index];
	const char *name = ht_maps_name(maps, entry);
	if (!may_hold_pointers(entry, name))
		return;
	bool is_break =
		strcmp(name, "[heap]") == 0 && ht_allocator_owns_break(&builder->allocators);
	for (uint64_t at = entry->start; at < entry->end;) {
		const struct ht_range *known = ht_range_map_next(&builder->mappings->ranges, at);
		bool is_known = known && known->start <= at;
		struct ht_range region = { .start = at, .end = entry->end, .owner = index };
		if (known)
			region.end = MIN(entry->end, is_known ? known->end : known->start);
		/* Without address randomization, the break follows the program's data directly. */
		if (is_break && !(is_known && area_of(builder, known)->kind == HT_MAPPING_FILE))
			region.tag = NO_ROOT;
		else if (is_known)
			region.tag = root_of_area(builder, known, name);
		else
			region.tag = add_root(builder,
					      (struct ht_scan_root){ HT_ROOT_MAPPING, .name = name,
								     .may_have_variables = true });
		ht_range_map_add(&builder->regions->ranges, region);
		at = region.end;
	}
}

static int by_value(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

/*
 * glibc keeps the stacks of ended threads. Only the descriptor at the top is still in use, for the
 * thread's result and its table of thread-local storage.
 */
static void assign_unused_stacks(struct region_builder *builder)
{
	const struct ht_region_sources *sources = builder->sources;
	size_t count = sources->thread_count, kept = sources->hints->descriptor_bytes;
#ifndef __x86_64__
	kept = sources->hints->static_tls_bytes; /* That lies above the descriptor. */
#endif
	HT_AUTO_FREE uint64_t *pointers = calloc(count + 1, sizeof(*pointers));
	if (!kept || !pointers)
		return;
	for (size_t i = 0; i < count; i++)
		pointers[i] = sources->threads[i].thread_pointer;
	qsort(pointers, count, sizeof(*pointers), by_value);

	uint32_t root =
		add_root(builder, (struct ht_scan_root){ HT_ROOT_TLS, .is_secondary = true });
	const struct ht_range_map *ranges = &builder->mappings->ranges;
	for (const struct ht_range *range = ht_range_map_next(ranges, 0); range;
	     range = ht_range_map_next(ranges, range->end)) {
		const struct ht_mapped_area *area = area_of(builder, range);
		size_t above = ht_partition_point(count, i, pointers[i] < range->start);
		const struct ht_range *next = ht_mappings_at(builder->mappings, range->end);
		/* The program may have split its stack, by changing the protection of a part. */
		bool is_part = next && next->tag == range->tag && next->birth == range->birth &&
			       range->birth;
		if (area->kind != HT_MAPPING_STACK || *area->name || is_part ||
		    (above < count && pointers[above] < range->end))
			continue;
		uint64_t top = range->end - MIN(kept, range->end - range->start);
		assign(builder, range->start, top, NO_ROOT);
		assign(builder, top, range->end, root);
	}
}

static struct ht_address_span stack_of(const struct region_builder *builder,
				       const struct ht_running_thread *thread)
{
	if (!thread)
		return (struct ht_address_span){ 0 };
	if (thread->stack.origin != HT_STACK_OF_PROCESS)
		return (struct ht_address_span){ thread->stack.low,
						 thread->stack.low + thread->stack.size };
	return ht_span_of_name(&builder->regions->maps, "[stack]");
}

static const struct ht_running_thread *announced(const struct region_builder *builder, int32_t tid)
{
	const struct ht_thread_table *table = &builder->sources->memory->threads;
	uint32_t index = ht_index_map_get(&table->by_tid, (uint32_t)tid);
	return index ? &table->running.items[index - 1] : NULL;
}

/* Above these, a saved return address may have a signature. */
#define ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

/*
 * A fiber's stack or a signal stack may be an array within the thread's own, and then there are
 * live frames below the stack pointer. makecontext has left its return address above that pointer,
 * or the kernel a stack_t that describes the array.
 */
static bool may_be_on_inner_stack(const struct region_builder *builder,
				  struct ht_address_span stack, uint64_t pointer)
{
	uintptr_t words[WORDS_PER_READ];
	uint64_t fiber_return = builder->sources->hints->fiber_return_address;
	const size_t overlap = 2;
	for (uint64_t at = pointer & -(uint64_t)sizeof(*words);
	     at + overlap * sizeof(*words) < stack.end;) {
		ssize_t size = pread(builder->sources->memory_fd, words,
				     (size_t)MIN(sizeof(words), stack.end - at), (off_t)at);
		if (size <= (ssize_t)(overlap * sizeof(*words)))
			return true;
		size_t count = (size_t)size / sizeof(*words) - overlap;
		for (size_t i = 0; i < count; i++) {
			stack_t inner;
			memcpy(&inner, &words[i], sizeof(inner));
			uint64_t low = (uintptr_t)inner.ss_sp;
			if ((fiber_return && (words[i] & ADDRESS_BITS) == fiber_return) ||
			    (ht_span_holds(stack, low) &&
			     (inner.ss_flags & INT_MAX) <= SS_ONSTACK &&
			     pointer - low < inner.ss_size && inner.ss_size <= stack.end - low))
				return true;
		}
		at += count * sizeof(*words);
	}
	return false;
}

/* On another stack, as in a fiber or a signal handler, all of a thread's own stack stays a root. */
static void assign_stack(struct region_builder *builder, const struct ht_stopped_thread *thread,
			 uint32_t root)
{
	struct ht_address_span stack = stack_of(builder, announced(builder, thread->tid));
	assign(builder, stack.start, stack.end, root);
	if (ht_span_holds(stack, thread->stack_pointer)) {
		if (!may_be_on_inner_stack(builder, stack, thread->stack_pointer))
			assign(builder, stack.start, thread->stack_pointer, NO_ROOT);
		return;
	}
	const struct ht_range *other =
		ht_range_map_next(&builder->regions->ranges, thread->stack_pointer);
	if (other && other->start <= thread->stack_pointer && other->tag == NO_ROOT)
		assign(builder, thread->stack_pointer,
		       MIN(other->end, thread->stack_pointer + SIDE_STACK_BYTES), root);
}

/* This only names what is a root already. x86-64 has the storage below the descriptor. */
static void assign_thread_storage(struct region_builder *builder,
				  const struct ht_stopped_thread *thread, uint32_t number)
{
	const struct ht_scan_hints *hints = builder->sources->hints;
	uint64_t pointer = thread->thread_pointer;
	uint64_t size =
		hints->static_tls_bytes - MIN(hints->descriptor_bytes, hints->static_tls_bytes);
#ifdef __x86_64__
	struct ht_address_span storage = { pointer - size, pointer };
	struct ht_address_span descriptor = { pointer, pointer + hints->descriptor_bytes };
#else
	struct ht_address_span storage = { pointer, pointer + size };
	struct ht_address_span descriptor = { pointer - hints->descriptor_bytes, pointer };
#endif
	struct ht_scan_root root = { HT_ROOT_TLS, .thread = number };
	assign(builder, storage.start, storage.end, add_root(builder, root));
	root.is_secondary = true;
	assign(builder, descriptor.start, descriptor.end, add_root(builder, root));
}

static void assign_threads(struct region_builder *builder)
{
	const struct ht_region_sources *sources = builder->sources;
	assign_unused_stacks(builder);
	size_t first = builder->regions->first_stack = builder->regions->roots.count;
	for (size_t i = 0; i < sources->thread_count; i++) {
		const struct ht_running_thread *known = announced(builder, sources->threads[i].tid);
		struct ht_scan_root root = { HT_ROOT_STACK,
					     .thread = known ? known->identity.thread : 0 };
		assign_stack(builder, &sources->threads[i], add_root(builder, root));
	}
	for (size_t i = 0; i < sources->thread_count && !builder->has_failed; i++)
		assign_thread_storage(builder, &sources->threads[i],
				      builder->regions->roots.items[first + i].thread);
}

static void apply_hints(struct region_builder *builder)
{
	const struct ht_scan_hints *hints = builder->sources->hints;
	/* glibc keeps there what it has allocated while the shim was calling it. */
	assign(builder, hints->private_heap.start, hints->private_heap.end,
	       add_root(builder, (struct ht_scan_root){ HT_ROOT_OTHER, .name = "the C library",
							.is_secondary = true }));
	assign(builder, hints->environment.start, hints->environment.end,
	       add_root(builder, (struct ht_scan_root){ HT_ROOT_GLOBAL, .name = "environ",
							.is_secondary = true }));
	uint32_t own_break =
		add_root(builder, (struct ht_scan_root){ HT_ROOT_MAPPING, .name = "sbrk" });
	for (const struct ht_break_piece *piece = hints->breaks;
	     piece < hints->breaks + hints->break_count; piece++)
		assign(builder, piece->span.start, piece->span.end,
		       ht_allocator_owns_piece(&builder->allocators, piece) ? NO_ROOT : own_break);
	for (size_t i = 0; hints->known_allocator_count && i < HT_COUNT(hints->early_heaps); i++) {
		struct ht_address_span heap = hints->early_heaps[i];
		/* A call may have mapped something else there since. */
		for (const struct ht_range *range;
		     (range = ht_range_map_next(&builder->mappings->ranges, heap.start)) &&
		     range->start < heap.end && heap.start < heap.end;
		     heap.start = range->end)
			if (!area_of(builder, range)->caller &&
			    area_of(builder, range)->kind != HT_MAPPING_FILE)
				assign(builder, MAX(heap.start, range->start),
				       MIN(heap.end, range->end), NO_ROOT);
	}
}

bool ht_scan_regions_divide(struct ht_scan_regions *regions,
			    const struct ht_region_sources *sources)
{
	struct region_builder builder = { regions, sources,
					  .mappings = &sources->memory->mappings };
	add_root(&builder, (struct ht_scan_root){ 0 });
	builder.allocators = ht_find_allocator_memory(&sources->heap->live, builder.mappings,
						      &regions->maps, sources->hints);
	for (uint32_t i = 0; i < regions->maps.entries.count; i++)
		add_mapping(&builder, i);
	apply_hints(&builder);
	assign_threads(&builder);
	ht_index_map_deinit(&builder.roots_of_areas);
	return !builder.has_failed && !regions->ranges.failed;
}

void ht_scan_regions_deinit(struct ht_scan_regions *regions)
{
	ht_maps_deinit(&regions->maps);
	ht_range_map_deinit(&regions->ranges);
	free(regions->roots.items);
}
