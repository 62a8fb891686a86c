#include "preload/writer/scan/marking.h"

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

/*
 * Whatever an unreachable node leads to is indirect, but not the node itself, so a cycle keeps one
 * direct member. A node that has had its turn is not followed again, since all below it is marked.
 */
static void mark_indirect(struct marker *marker, uint32_t leader)
{
	const struct ht_pointer_graph *graph = marker->graph;
	uint32_t *marks = marker->marking->marks;
	marker->pending[marker->pending_count++] = leader;
	while (marker->pending_count) {
		uint32_t node = marker->pending[--marker->pending_count];
		for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++) {
			uint32_t target = graph->edges.items[i];
			if (marks[target] != HT_MARK_DIRECT || target == leader)
				continue;
			marks[target] = HT_MARK_INDIRECT;
			if (target > leader)
				marker->pending[marker->pending_count++] = target;
		}
	}
}

bool ht_mark_nodes(struct ht_marking *marking, size_t node_count,
		   const struct ht_pointer_graph *graph, const struct ht_scan_roots *roots)
{
	HT_AUTO_FREE uint32_t *pending = calloc(node_count, sizeof(uint32_t));
	marking->marks = calloc(node_count, sizeof(uint32_t));
	marking->parents = calloc(node_count, sizeof(uint32_t));
	marking->order = calloc(node_count, sizeof(uint32_t));
	if (!pending || !marking->marks || !marking->parents || !marking->order)
		return false;
	struct marker marker = { marking, graph, roots, .pending = pending };
	mark_from_roots(&marker);
	marker.is_secondary = true;
	mark_from_roots(&marker);
	for (uint32_t node = 0; node < node_count; node++)
		if (marking->marks[node] == HT_MARK_DIRECT)
			mark_indirect(&marker, node);
	return true;
}

void ht_marking_deinit(struct ht_marking *marking)
{
	free(marking->marks);
	free(marking->parents);
	free(marking->order);
}
