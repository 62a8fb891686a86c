/*
 * Lists the spans of the program's memory that a scan has to read, in the order of addresses: the
 * pages that may have been written, of the roots and of the blocks.
 */
#pragma once

#include "preload/writer/scan/nodes.h"
#include "preload/writer/scan/regions.h"

enum {
	HT_PAGES_PER_LOOK = 4096
};

/* What is scanned. Nothing here changes while the memory is read. There must be a node. */
struct ht_scanned_memory {
	const struct ht_scan_nodes *nodes;
	const struct ht_scan_regions *regions;
	const struct ht_scan_hints *hints;
	uint64_t page_size;
	int memory_fd; /* /proc/PID/mem */
	int pagemap_fd;
};

struct ht_scan_span {
	const struct ht_range *region;
	uint64_t start;
	uint64_t end;
	bool goes_on; /* The word at its end may be read too. */
};

/* Zero-initialize it. */
struct ht_span_cursor {
	uint64_t at;
	uint64_t region_end; /* The pages are looked at anew for each region. */
	uint64_t first_page; /* The number of the page that pages[0] describes. */
	size_t page_count;
	uint64_t pages[HT_PAGES_PER_LOOK];
};

/* Gives the next span, of at most that many bytes. After the last, its region is NULL. */
struct ht_error *ht_next_span(struct ht_span_cursor *cursor, const struct ht_scanned_memory *memory,
			      size_t most_bytes, struct ht_scan_span *ret);

/* Where the words that may hold a node's pointers end. */
uint64_t ht_end_of_node(const struct ht_scanned_memory *memory, size_t node);
/* The first node that ends after the address, or the number of nodes. */
size_t ht_first_node_after(const struct ht_scanned_memory *memory, uint64_t address);

static inline bool ht_is_shared_region(const struct ht_scanned_memory *memory,
				       const struct ht_range *region)
{
	return memory->regions->maps.entries.items[region->owner].is_shared;
}
