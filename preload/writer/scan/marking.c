#include "preload/writer/scan/marking.h"

#include "preload/writer/base/tables.h"

#define MARK_SEEN (HT_MARK_INDIRECT + 1)

struct marker {
	struct ht_marking *marking;
	const struct ht_pointer_graph *graph;
	const struct ht_scan_roots *roots;
	bool is_secondary; /* Which roots have their turn. */
	uint32_t *pending; /* A stack of the nodes whose new mark is still to be passed on. */
	size_t pending_count;
};

/* A secondary root takes no share in what the others have reached. */
static inline void share(struct marker *marker, uint32_t node)
{
	uint32_t *mark = &marker->marking->marks[node];
	if (*mark & HT_MARK_SHARED ||
	    marker->roots->items[*mark].is_secondary != marker->is_secondary)
		return;
	*mark |= HT_MARK_SHARED;
	marker->pending[marker->pending_count++] = node;
}

static inline void reach(struct marker *marker, uint32_t node, uint32_t root, uint32_t parent)
{
	struct ht_marking *marking = marker->marking;
	uint32_t mark = marking->marks[node];
	if (mark == HT_MARK_DIRECT) {
		marking->marks[node] = root;
		marking->parents[node] = parent;
		marking->order[marking->reached++] = node;
	} else if (mark != root) {
		share(marker, node);
	}
}

/* A node's edges, and their marks, are each a miss of the cache away from the last. */
static inline void prefetch_ahead(const struct marker *marker, size_t next)
{
	const struct ht_pointer_graph *graph = marker->graph;
	const uint32_t *order = marker->marking->order + next, *marks = marker->marking->marks;
	if (next + 3 * HT_PREFETCH_DISTANCE >= marker->marking->reached)
		return;
	__builtin_prefetch(&graph->first_edge[order[3 * HT_PREFETCH_DISTANCE]]);
	__builtin_prefetch(&marks[order[3 * HT_PREFETCH_DISTANCE]]);
	__builtin_prefetch(&graph->edges.items[graph->first_edge[order[2 * HT_PREFETCH_DISTANCE]]]);
	uint32_t node = order[HT_PREFETCH_DISTANCE];
	for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++)
		__builtin_prefetch(&marks[graph->edges.items[i]]);
}

static void mark_from_roots(struct marker *marker)
{
	const struct ht_pointer_graph *graph = marker->graph;
	struct ht_marking *marking = marker->marking;
	size_t next = marking->reached;
	for (size_t run = 0; run < graph->runs.count; run++) {
		uint32_t root = graph->runs.items[run].root;
		if (marker->roots->items[root].is_secondary == marker->is_secondary)
			for (size_t i = graph->runs.items[run].first; i < ht_run_end(graph, run);
			     i++)
				reach(marker, graph->root_pointers.items[i].node, root, HT_NO_NODE);
	}
	for (; next < marking->reached; next++) {
		prefetch_ahead(marker, next);
		uint32_t node = marking->order[next], root = marking->marks[node] & ~HT_MARK_SHARED;
		for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++)
			reach(marker, graph->edges.items[i], root, node);
	}
	while (marker->pending_count) {
		uint32_t node = marker->pending[--marker->pending_count];
		for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++)
			share(marker, graph->edges.items[i]);
	}
}

/* Gives the mark to the unreachable nodes that the leader leads to, but not to itself. */
static void mark_below(struct marker *marker, uint32_t leader, uint32_t mark)
{
	const struct ht_pointer_graph *graph = marker->graph;
	uint32_t *marks = marker->marking->marks;
	marker->pending[marker->pending_count++] = leader;
	while (marker->pending_count) {
		uint32_t node = marker->pending[--marker->pending_count];
		for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++) {
			uint32_t target = graph->edges.items[i], old = marks[target];
			if ((old != HT_MARK_DIRECT && old != MARK_SEEN) || old == mark ||
			    target == leader)
				continue;
			marks[target] = mark;
			marker->pending[marker->pending_count++] = target;
		}
	}
}

/*
 * Of each cycle that nothing points to, one member stays direct. The first pass leaves candidates,
 * none of which can be reached from an earlier one. So the last is direct, and going backwards, so
 * is each that the later ones do not reach.
 */
static void mark_indirect(struct marker *marker, uint32_t node_count)
{
	const uint32_t *marks = marker->marking->marks;
	for (uint32_t node = 0; node < node_count; node++)
		if (marks[node] == HT_MARK_DIRECT)
			mark_below(marker, node, MARK_SEEN);
	for (uint32_t node = node_count; node--;)
		if (marks[node] == HT_MARK_DIRECT)
			mark_below(marker, node, HT_MARK_INDIRECT);
}

bool ht_mark_nodes(struct ht_marking *marking, size_t node_count,
		   const struct ht_pointer_graph *graph, const struct ht_scan_roots *roots)
{
	HT_AUTO_FREE uint32_t *pending = ht_calloc_large(node_count, sizeof(uint32_t));
	marking->marks = ht_calloc_large(node_count, sizeof(uint32_t));
	marking->parents = ht_calloc_large(node_count, sizeof(uint32_t));
	marking->order = ht_calloc_large(node_count, sizeof(uint32_t));
	if (!pending || !marking->marks || !marking->parents || !marking->order)
		return false;
	struct marker marker = { marking, graph, roots, .pending = pending };
	mark_from_roots(&marker);
	marker.is_secondary = true;
	mark_from_roots(&marker);
	mark_indirect(&marker, (uint32_t)node_count);
	return true;
}

void ht_marking_deinit(struct ht_marking *marking)
{
	free(marking->marks);
	free(marking->parents);
	free(marking->order);
}
