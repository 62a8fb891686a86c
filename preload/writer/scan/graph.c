#include "preload/writer/scan/graph.h"

#include <errno.h>
#include <sys/param.h>

#include "common/proc/pagemap.h"
#include "preload/writer/base/tables.h"

enum {
	WORD = sizeof(uintptr_t),
	BYTES_PER_READ = 256 << 10,
	PAGES_PER_READ = 4096,
	DENSE_SPACING = 256,
	ARENA_WORDS = 260,
	JEMALLOC_KEY_BYTES = 1 << 30,
	GLIBC_MAPS_FROM = 128 << 10
};

struct memory_reader {
	struct ht_pointer_graph *graph;
	const struct ht_scan_nodes *nodes;
	const struct ht_scan_hints *hints;
	struct ht_memory_files files;
	uint64_t page_size;

	const struct ht_range *region;
	const struct ht_scan_root *root;
	size_t node; /* The first whose edges are not complete. */
	size_t link; /* The first that is not among the edges. */
	size_t word_count;
	size_t looked_up; /* The first word after those whose targets have been found. */
	uintptr_t words[BYTES_PER_READ / WORD + 1]; /* An unaligned pointer may end in the last. */
	uint32_t targets[BYTES_PER_READ / WORD];    /* The node that each word points to. */
	uint64_t pages[PAGES_PER_READ];
};

/* A program may use all that malloc_usable_size reports. This is at least as much. */
static uint64_t usable_size(const struct memory_reader *reader, uint64_t start, uint64_t size)
{
	const uint64_t page = reader->page_size, header = 2 * WORD;
	bool has_classes = reader->hints->known_allocator_count;
	uint64_t usable =
		reader->hints->uses_pvalloc && start % page == 0 ? roundup(size, page) : size;
	/* Other allocators have at least four classes of sizes from one power of two to the next.
	 */
	if (has_classes && size > WORD)
		usable = MAX(usable,
			     roundup(size, (uint64_t)1 << (63 - __builtin_clzll(size | 64) - 2)));
	if (!reader->hints->uses_slack)
		return usable;
	if (has_classes)
		usable = MAX(2 * usable, MIN(start & -start, page));
	/* glibc maps large blocks, and does not split off a rest that is too small for a chunk. */
	if (start % page == header || size >= GLIBC_MAPS_FROM)
		return MAX(usable, size + page + header);
	return MAX(usable, roundup(MAX(size, 3 * WORD) + WORD, header) + WORD);
}

static uint64_t end_of_node(const struct memory_reader *reader)
{
	const struct ht_scan_nodes *nodes = reader->nodes;
	size_t node = reader->node;
	const struct ht_node_class *class = ht_node_class(nodes, (uint32_t)node);
	uint64_t size = class->has_slack ? usable_size(reader, nodes->starts[node], class->size)
					 : class->size;
	/* A last word that is only partly the block's may hold the rest of a stale pointer. */
	uint64_t end = (nodes->starts[node] + size) & -(uint64_t)WORD;
	end = MAX(end, nodes->starts[node]);
	return node + 1 < nodes->count ? MIN(end, nodes->starts[node + 1]) : end;
}

static bool finish_node(struct memory_reader *reader)
{
	struct ht_pointer_graph *graph = reader->graph;
	const struct ht_node_link *links = reader->nodes->links.items;
	for (;
	     reader->link < reader->nodes->links.count && links[reader->link].from == reader->node;
	     reader->link++)
		if (!ht_array_push(&graph->edges, links[reader->link].to))
			return false;
	graph->first_edge[++reader->node] = (uint32_t)graph->edges.count;
	return graph->edges.count < UINT32_MAX;
}

static bool add_edges(struct memory_reader *reader, const uint32_t *targets, size_t count)
{
	struct ht_pointer_graph *graph = reader->graph;
	if (!ht_array_reserve(&graph->edges, graph->edges.count + count))
		return false;
	uint32_t *edge = graph->edges.items + graph->edges.count, last = HT_NO_NODE;
	for (size_t i = 0; i < count; i++) {
		uint32_t target = targets[i];
		if (target != HT_NO_NODE && target != reader->node && target != last)
			*edge++ = last = target;
	}
	graph->edges.count = (size_t)(edge - graph->edges.items);
	return true;
}

/*
 * glibc's main arena points to the headers of free chunks, each of which overlaps the block before
 * it. The arena is known by the empty lists at its end, which point to just before themselves.
 */
static bool is_arenas_header(const struct memory_reader *reader, size_t index, uint64_t address)
{
	uint32_t node = reader->targets[index];
	uint64_t offset = ht_untagged(reader->words[index]) - reader->nodes->starts[node];
	if (!offset || offset % (2 * WORD) ||
	    offset + WORD < ht_node_class(reader->nodes, node)->size)
		return false;
	for (size_t i = 1; i < ARENA_WORDS && index + i + 1 < reader->word_count; i++) {
		const uintptr_t *list = &reader->words[index + i];
		if (list[0] == address + i * WORD - 2 * WORD && list[1] == list[0])
			return true;
	}
	return false;
}

/* jemalloc caches its map of addresses in each thread, with multiples of a gigabyte as keys. */
static bool is_jemallocs_key(const struct memory_reader *reader, size_t index)
{
	uintptr_t word = reader->words[index];
	return reader->hints->known_allocator_count && reader->root->kind == HT_ROOT_TLS &&
	       word % JEMALLOC_KEY_BYTES == 0 &&
	       word != reader->nodes->starts[reader->targets[index]];
}

static bool add_root_pointers(struct memory_reader *reader, size_t first, size_t count,
			      uint64_t address)
{
	uint64_t first_word = (address - reader->region->start) / WORD;
	for (size_t i = 0; i < count; i++) {
		struct ht_root_pointer pointer = { reader->targets[first + i],
						   (uint32_t)MIN(first_word + i, UINT32_MAX) };
		if (pointer.node == HT_NO_NODE || is_jemallocs_key(reader, first + i) ||
		    (reader->root->is_c_library &&
		     is_arenas_header(reader, first + i, address + i * WORD)))
			continue;
		if (!ht_array_push(&reader->graph->root_pointers, pointer))
			return false;
	}
	return true;
}

/* Finishes the nodes that end by address. */
static bool advance_to(struct memory_reader *reader, uint64_t address)
{
	while (reader->node < reader->nodes->count && end_of_node(reader) <= address)
		if (!finish_node(reader))
			return false;
	return true;
}

/* The address up to which the blocks from the current one on lie close together. */
static uint64_t end_of_dense_run(const struct memory_reader *reader, uint64_t limit)
{
	const uint64_t *start = reader->nodes->starts + reader->node,
		       *last = reader->nodes->starts + reader->nodes->count - 1;
	while (start < last && start[0] < limit && start[1] - start[0] <= DENSE_SPACING)
		start++;
	return start > last ? limit : MIN(*start, limit);
}

/* Lookups are faster in batches, so neighbours share one. Larger gaps of free memory get none. */
static void find_targets(struct memory_reader *reader, uint64_t start, size_t first, size_t count)
{
	if (first + count > reader->looked_up) {
		size_t from = MAX(first, reader->looked_up);
		uint64_t end = end_of_dense_run(reader, start + reader->word_count * WORD);
		reader->looked_up = MAX(first + count, (size_t)(MAX(end, start) - start) / WORD);
		ht_scan_nodes_find(reader->nodes, reader->words + from, reader->looked_up - from,
				   reader->targets + from);
	}
	ht_scan_nodes_find_unaligned(reader->nodes, reader->words + first, count,
				     reader->targets + first, reader->graph->is_doubtful);
}

/* Hands each of the words that have been read to its block, or else to the region's root. */
static bool take_words(struct memory_reader *reader, uint64_t start, uint64_t end)
{
	const struct ht_scan_nodes *nodes = reader->nodes;
	reader->word_count = (size_t)(end - start) / WORD;
	reader->looked_up = 0;
	bool has_memory = true;
	for (uint64_t at = start, until; has_memory && at < end; at = until) {
		if (!advance_to(reader, at))
			return false;
		uint64_t next = reader->node < nodes->count ? nodes->starts[reader->node] : end;
		bool is_in_node = next <= at;
		until = roundup(MIN(end, is_in_node ? end_of_node(reader) : next), WORD);
		size_t first = (size_t)(at - start) / WORD, count = (size_t)(until - at) / WORD;
		if (!is_in_node && !reader->region->tag)
			continue;
		find_targets(reader, start, first, count);
		has_memory = is_in_node ? add_edges(reader, reader->targets + first, count)
					: add_root_pointers(reader, first, count, at);
	}
	return has_memory;
}

/* Where a region is no root, only its blocks are read. Returns where to go on. */
static uint64_t skip_unneeded(struct memory_reader *reader, uint64_t at)
{
	const struct ht_scan_nodes *nodes = reader->nodes;
	/* If memory runs out here, the next step reports that. */
	if (reader->region->tag || !advance_to(reader, at))
		return at;
	return reader->node < nodes->count ? MAX(at, nodes->starts[reader->node] & -(uint64_t)WORD)
					   : UINT64_MAX;
}

static struct ht_error *read_pages(struct memory_reader *reader, uint64_t at, uint64_t end,
				   bool is_shared)
{
	while ((at = skip_unneeded(reader, at)) < end) {
		ssize_t size = pread(reader->files.memory, reader->words,
				     (size_t)MIN(end - at, sizeof(reader->words)), (off_t)at);
		/* The kernel keeps some shared mappings from all other processes. */
		if (size < (ssize_t)WORD)
			return is_shared
				       ? NULL
				       : ht_error_from_errno(size ? errno : ESRCH,
							     "the program's memory cannot be read");
		if (size > BYTES_PER_READ)
			size = BYTES_PER_READ;
		else
			reader->words[size / WORD] = 0;
		if (!take_words(reader, at, at + (uint64_t)size))
			return &ht_no_memory;
		at += (uint64_t)size;
	}
	return NULL;
}

static bool may_be_written(uint64_t page, bool is_shared)
{
	return ht_page_is_touched(page) && (is_shared || !(page & HT_PAGE_IS_FILES));
}

/* Reading an untouched page would make it resident, so pagemap is asked first. */
static struct ht_error *read_region(struct memory_reader *reader, bool is_shared)
{
	uint64_t page_size = reader->page_size, end = reader->region->end;
	for (uint64_t at = reader->region->start; (at = skip_unneeded(reader, at)) < end;) {
		uint64_t first = at / page_size;
		size_t wanted = (size_t)MIN(howmany(end, page_size) - first, PAGES_PER_READ);
		ssize_t size = pread(reader->files.pagemap, reader->pages,
				     wanted * sizeof(uint64_t), (off_t)(first * sizeof(uint64_t)));
		if (size < (ssize_t)sizeof(uint64_t))
			return ht_error_from_errno(size ? errno : ESRCH,
						   "the program's page table cannot be read");
		size_t count = (size_t)size / sizeof(uint64_t);
		for (size_t low = 0, high; low < count; low = high + 1) {
			for (high = low;
			     high < count && may_be_written(reader->pages[high], is_shared);)
				high++;
			struct ht_error *error =
				high == low ? NULL
					    : read_pages(reader, MAX(at, (first + low) * page_size),
							 MIN(end, (first + high) * page_size),
							 is_shared);
			if (error)
				return error;
		}
		at = (first + count) * page_size;
	}
	return NULL;
}

static bool begin_run(struct ht_pointer_graph *graph, uint64_t start, uint32_t root)
{
	if (graph->runs.count &&
	    graph->runs.items[graph->runs.count - 1].first == graph->root_pointers.count)
		graph->runs.count--;
	return ht_array_push(&graph->runs,
			     (struct ht_root_run){ start, graph->root_pointers.count, root });
}

struct ht_error *ht_pointer_graph_read(struct ht_pointer_graph *graph,
				       const struct ht_scan_nodes *nodes,
				       const struct ht_scan_regions *regions,
				       const struct ht_scan_hints *hints,
				       struct ht_memory_files files)
{
	HT_AUTO_FREE struct memory_reader *reader = calloc(1, sizeof(*reader));
	graph->first_edge = ht_calloc_large(nodes->count + 1, sizeof(*graph->first_edge));
	graph->is_doubtful = calloc(nodes->count, sizeof(*graph->is_doubtful));
	if (!reader || !graph->first_edge || !graph->is_doubtful)
		return &ht_no_memory;
	reader->graph = graph;
	reader->nodes = nodes;
	reader->hints = hints;
	reader->files = files;
	reader->page_size = (uint64_t)getpagesize();

	for (const struct ht_range *region = ht_range_map_next(&regions->ranges, 0); region;
	     region = ht_range_map_next(&regions->ranges, region->end)) {
		reader->region = region;
		reader->root = &regions->roots.items[region->tag];
		if (!begin_run(graph, region->start, region->tag))
			return &ht_no_memory;
		struct ht_error *error =
			read_region(reader, regions->maps.entries.items[region->owner].is_shared);
		if (error)
			return error;
	}
	return advance_to(reader, UINT64_MAX) ? NULL : &ht_no_memory;
}

bool ht_pointer_graph_add_words(struct ht_pointer_graph *graph, const struct ht_scan_nodes *nodes,
				uint32_t root, const uintptr_t *words, size_t count)
{
	bool has_memory = begin_run(graph, 0, root);
	for (size_t i = 0; has_memory && i < count; i++) {
		struct ht_root_pointer pointer = { 0 };
		ht_scan_nodes_find(nodes, words + i, 1, &pointer.node);
		has_memory =
			pointer.node == HT_NO_NODE || ht_array_push(&graph->root_pointers, pointer);
	}
	return has_memory;
}

void ht_pointer_graph_deinit(struct ht_pointer_graph *graph)
{
	free(graph->first_edge);
	free(graph->edges.items);
	free(graph->root_pointers.items);
	free(graph->runs.items);
	free(graph->is_doubtful);
	*graph = (struct ht_pointer_graph){ 0 };
}
