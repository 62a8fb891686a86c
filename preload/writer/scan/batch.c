#include "preload/writer/scan/batch.h"

#include <errno.h>
#include <sys/param.h>

enum {
	WORD = sizeof(uintptr_t),
	DENSE_SPACING = 256,
	ARENA_WORDS = 260,
	JEMALLOC_KEY_BYTES = 1 << 27,
};

struct span_reader {
	const struct ht_scanned_memory *memory;
	const struct ht_scan_nodes *nodes;
	const struct ht_range *region;
	const struct ht_scan_root *root;
	_Atomic bool *is_doubtful;
	uintptr_t *words;
	uint32_t *targets;
	size_t word_count;
	size_t looked_up; /* The first word after those whose targets have been found. */
	size_t node;	  /* The first that ends after the current word. */
	struct ht_node_link *next_edge;
	struct ht_root_pointer *next_root_pointer;
};

struct ht_error *ht_scan_batch_fill(struct ht_scan_batch *batch,
				    const struct ht_scanned_memory *memory,
				    struct ht_span_cursor *cursor)
{
	/* A span is not cut to fill the batch, since the C library's arena is recognised only in
	 * one piece. */
	const size_t half = HT_BATCH_BYTES / 2;
	batch->span_count = 0;
	for (size_t bytes = 0; bytes <= half && batch->span_count < HT_BATCH_SPANS;
	     batch->span_count++) {
		struct ht_scan_span *span = &batch->spans[batch->span_count];
		struct ht_error *error = ht_next_span(cursor, memory, half, span);
		if (error || !span->region)
			return error;
		bytes += (size_t)(span->end - span->start);
	}
	return NULL;
}

static void add_edges(struct span_reader *reader, const uint32_t *targets, size_t count)
{
	const uint32_t node = (uint32_t)reader->node;
	uint32_t last = HT_NO_NODE;
	for (size_t i = 0; i < count; i++) {
		uint32_t target = targets[i];
		if (target != HT_NO_NODE && target != node && target != last)
			*reader->next_edge++ = (struct ht_node_link){ node, last = target };
	}
}

/*
 * glibc's main arena points to the headers of free chunks, each of which overlaps the block before
 * it. The arena is known by the empty lists at its end, which point to just before themselves.
 */
static bool is_arenas_header(const struct span_reader *reader, size_t index, uint64_t address)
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

/*
 * jemalloc caches its map of addresses in each thread. The keys are multiples of 1 GiB, or of
 * 128 MiB if it was built for 57-bit addresses.
 */
static bool is_jemallocs_key(const struct span_reader *reader, size_t index)
{
	uintptr_t word = reader->words[index];
	return reader->memory->hints->known_allocator_count && reader->root->kind == HT_ROOT_TLS &&
	       word % JEMALLOC_KEY_BYTES == 0 &&
	       word != reader->nodes->starts[reader->targets[index]];
}

static void add_root_pointers(struct span_reader *reader, size_t first, size_t count,
			      uint64_t address)
{
	uint64_t first_word = (address - reader->region->start) / WORD;
	for (size_t i = 0; i < count; i++) {
		struct ht_root_pointer pointer = { reader->targets[first + i],
						   (uint32_t)MIN(first_word + i, UINT32_MAX) };
		if (pointer.node != HT_NO_NODE && !is_jemallocs_key(reader, first + i) &&
		    !(reader->root->is_c_library &&
		      is_arenas_header(reader, first + i, address + i * WORD)))
			*reader->next_root_pointer++ = pointer;
	}
}

/* The address up to which the blocks from the current one on lie close together. */
static uint64_t end_of_dense_run(const struct span_reader *reader, uint64_t limit)
{
	const uint64_t *start = reader->nodes->starts + reader->node,
		       *last = reader->nodes->starts + reader->nodes->count - 1;
	while (start < last && start[0] < limit && start[1] - start[0] <= DENSE_SPACING)
		start++;
	return start > last ? limit : MIN(*start, limit);
}

/* Lookups are faster in batches, so neighbours share one. Larger gaps of free memory get none. */
static void find_targets(struct span_reader *reader, uint64_t start, size_t first, size_t count)
{
	if (first + count > reader->looked_up) {
		size_t from = MAX(first, reader->looked_up);
		uint64_t end = end_of_dense_run(reader, start + reader->word_count * WORD);
		reader->looked_up = MAX(first + count, (size_t)(MAX(end, start) - start) / WORD);
		ht_scan_nodes_find(reader->nodes, reader->words + from, reader->looked_up - from,
				   reader->targets + from);
	}
	ht_scan_nodes_find_unaligned(reader->nodes, reader->words + first, count,
				     reader->targets + first, reader->is_doubtful);
}

/* Hands each of the words that have been read to its block, or else to the region's root. */
static void take_words(struct span_reader *reader, uint64_t start, uint64_t end)
{
	const struct ht_scan_nodes *nodes = reader->nodes;
	reader->word_count = (size_t)(end - start) / WORD;
	reader->looked_up = 0;
	reader->node = ht_first_node_after(reader->memory, start);
	uint64_t node_end =
		reader->node < nodes->count ? ht_end_of_node(reader->memory, reader->node) : end;
	for (uint64_t at = start, until; at < end; at = until) {
		while (node_end <= at)
			node_end = ++reader->node < nodes->count
					   ? ht_end_of_node(reader->memory, reader->node)
					   : end;
		uint64_t next = reader->node < nodes->count ? nodes->starts[reader->node] : end;
		bool is_in_node = next <= at;
		until = roundup(MIN(end, is_in_node ? node_end : next), WORD);
		size_t first = (size_t)(at - start) / WORD, count = (size_t)(until - at) / WORD;
		if (!is_in_node && !reader->region->tag)
			continue;
		find_targets(reader, start, first, count);
		if (is_in_node)
			add_edges(reader, reader->targets + first, count);
		else
			add_root_pointers(reader, first, count, at);
	}
}

static struct ht_error *read_span(struct span_reader *reader, struct ht_scan_span span)
{
	reader->region = span.region;
	reader->root = &reader->memory->regions->roots.items[span.region->tag];
	for (uint64_t at = span.start; at < span.end;) {
		size_t wanted = (size_t)(span.end - at);
		ssize_t size = pread(reader->memory->memory_fd, reader->words,
				     wanted + (span.goes_on ? WORD : 0), (off_t)at);
		/* The kernel keeps some shared mappings from all other processes. */
		if (size < (ssize_t)WORD)
			return ht_is_shared_region(reader->memory, span.region)
				       ? NULL
				       : ht_error_from_errno(size ? errno : ESRCH,
							     "the program's memory cannot be read");
		if ((size_t)size <= wanted)
			reader->words[size / WORD] = 0;
		uint64_t end = at + MIN((size_t)size, wanted);
		take_words(reader, at, end);
		at = end;
	}
	return NULL;
}

struct ht_error *ht_scan_batch_search(struct ht_scan_batch *batch,
				      const struct ht_scanned_memory *memory,
				      _Atomic bool *is_doubtful)
{
	struct span_reader reader = { .memory = memory,
				      .nodes = memory->nodes,
				      .is_doubtful = is_doubtful,
				      .words = batch->words,
				      .targets = batch->targets,
				      .next_edge = batch->edges,
				      .next_root_pointer = batch->root_pointers };
	for (size_t i = 0; i < batch->span_count; i++) {
		struct ht_error *error = read_span(&reader, batch->spans[i]);
		if (error)
			return error;
		batch->root_pointer_ends[i] =
			(size_t)(reader.next_root_pointer - batch->root_pointers);
	}
	batch->edge_count = (size_t)(reader.next_edge - batch->edges);
	return NULL;
}
