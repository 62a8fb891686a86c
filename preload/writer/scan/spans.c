#include "preload/writer/scan/spans.h"

#include <errno.h>
#include <sys/param.h>

#include "common/proc/pagemap.h"

enum {
	WORD = sizeof(uintptr_t),
	GLIBC_MAPS_FROM = 128 << 10,
	OWN_PAGES_FROM = 64 << 10
};

/* A program may use all that malloc_usable_size reports. This is at least as much. */
static uint64_t usable_size(const struct ht_scanned_memory *memory, uint64_t start, uint64_t size)
{
	const uint64_t page = memory->page_size, header = 2 * WORD;
	bool has_classes = memory->hints->known_allocator_count;
	uint64_t usable =
		memory->hints->uses_pvalloc && start % page == 0 ? roundup(size, page) : size;
	/* Other allocators have at least four classes of sizes from one power of two to the next.
	 */
	if (has_classes && size > WORD)
		usable = MAX(usable,
			     roundup(size, (uint64_t)1 << (63 - __builtin_clzll(size | 64) - 2)));
	if (!memory->hints->uses_slack)
		return usable;
	if (has_classes)
		usable = MAX(2 * usable, MIN(start & -start, page));
	/* glibc maps large blocks, and does not split off a rest that is too small for a chunk. */
	if (start % page == header || size >= GLIBC_MAPS_FROM)
		return MAX(usable, size + page + header);
	return MAX(usable, roundup(MAX(size, 3 * WORD) + WORD, header) + WORD);
}

/*
 * In jemalloc and the like, a large block shares no page with another. So its slack ends before the
 * next block's page, where mimalloc 3 has a header that points to that block.
 */
static uint64_t end_of_slack(const struct ht_scanned_memory *memory, size_t node, uint64_t size)
{
	const struct ht_scan_nodes *nodes = memory->nodes;
	uint64_t start = nodes->starts[node], end = start + usable_size(memory, start, size);
	if (!memory->hints->known_allocator_count || size < OWN_PAGES_FROM ||
	    node + 1 == nodes->count)
		return end;
	uint64_t next_page = nodes->starts[node + 1] & -memory->page_size;
	return next_page >= start + size ? MIN(end, next_page) : end;
}

uint64_t ht_end_of_node(const struct ht_scanned_memory *memory, size_t node)
{
	const struct ht_scan_nodes *nodes = memory->nodes;
	const struct ht_node_class *class = ht_node_class(nodes, (uint32_t)node);
	uint64_t end = class->has_slack ? end_of_slack(memory, node, class->size)
					: nodes->starts[node] + class->size;
	/* A last word that is only partly the block's may hold the rest of a stale pointer. */
	end = MAX(end & -(uint64_t)WORD, nodes->starts[node]);
	return node + 1 < nodes->count ? MIN(end, nodes->starts[node + 1]) : end;
}

size_t ht_first_node_after(const struct ht_scanned_memory *memory, uint64_t address)
{
	const struct ht_scan_nodes *nodes = memory->nodes;
	size_t above = ht_partition_point(nodes->count, i, nodes->starts[i] <= address);
	return above - (above && ht_end_of_node(memory, above - 1) > address);
}

/* Where a region is no root, only its blocks are read. Returns where to go on. */
static uint64_t skip_unneeded(const struct ht_scanned_memory *memory, const struct ht_range *region,
			      uint64_t at)
{
	if (region->tag)
		return at;
	size_t node = ht_first_node_after(memory, at);
	return node < memory->nodes->count ? MAX(at, memory->nodes->starts[node] & -(uint64_t)WORD)
					   : UINT64_MAX;
}

static struct ht_error *look_at_pages(struct ht_span_cursor *cursor,
				      const struct ht_scanned_memory *memory, uint64_t end)
{
	uint64_t first = cursor->at / memory->page_size;
	size_t wanted = (size_t)MIN(howmany(end, memory->page_size) - first, HT_PAGES_PER_LOOK);
	ssize_t size = pread(memory->pagemap_fd, cursor->pages, wanted * sizeof(uint64_t),
			     (off_t)(first * sizeof(uint64_t)));
	if (size < (ssize_t)sizeof(uint64_t))
		return ht_error_from_errno(size ? errno : ESRCH,
					   "the program's page table cannot be read");
	cursor->first_page = first;
	cursor->page_count = (size_t)size / sizeof(uint64_t);
	return NULL;
}

/* From the cursor's page on, the end of the known pages that may have been written, or not. */
static uint64_t end_of_run(const struct ht_span_cursor *cursor, uint64_t page_size, bool is_shared,
			   bool is_written)
{
	size_t index = (size_t)(cursor->at / page_size - cursor->first_page);
	for (; index < cursor->page_count; index++) {
		uint64_t page = cursor->pages[index];
		if ((ht_page_is_touched(page) && (is_shared || !(page & HT_PAGE_IS_FILES))) !=
		    is_written)
			break;
	}
	return (cursor->first_page + index) * page_size;
}

/* Reading an untouched page would make it resident, so pagemap is asked first. */
struct ht_error *ht_next_span(struct ht_span_cursor *cursor, const struct ht_scanned_memory *memory,
			      size_t most_bytes, struct ht_scan_span *ret)
{
	*ret = (struct ht_scan_span){ 0 };
	for (const struct ht_range *region;
	     (region = ht_range_map_next(&memory->regions->ranges, cursor->at));) {
		uint64_t start = skip_unneeded(memory, region, MAX(cursor->at, region->start));
		cursor->at = MIN(start, region->end);
		if (start >= region->end)
			continue;
		if (cursor->region_end != region->end)
			cursor->page_count = 0;
		cursor->region_end = region->end;
		struct ht_error *error =
			start / memory->page_size - cursor->first_page < cursor->page_count
				? NULL
				: look_at_pages(cursor, memory, region->end);
		if (error)
			return error;
		bool is_shared = ht_is_shared_region(memory, region);
		uint64_t end =
			MIN(end_of_run(cursor, memory->page_size, is_shared, true), region->end);
		if (end > start) {
			cursor->at = MIN(end, start + most_bytes);
			*ret = (struct ht_scan_span){ region, start, cursor->at, cursor->at < end };
			break;
		}
		cursor->at =
			MIN(end_of_run(cursor, memory->page_size, is_shared, false), region->end);
	}
	return NULL;
}
