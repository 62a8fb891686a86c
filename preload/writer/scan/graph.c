#include "preload/writer/scan/graph.h"

#include <pthread.h>
#include <sys/param.h>

#include "common/base/seccomp_probe.h"
#include "preload/writer/base/limits.h"
#include "preload/writer/base/tables.h"

enum {
	MAX_HELPERS = 7,
	HELPER_STACK_BYTES = 128 << 10,
	BATCHES_PER_HELPER = 4 /* A small heap is not worth a thread. */
};

/* Each thread takes a batch, searches it, and adds what it has found when its turn comes. */
struct graph_builder {
	struct ht_pointer_graph *graph;
	const struct ht_scanned_memory *memory;

	pthread_mutex_t lock; /* Guards the rest, and the graph. */
	pthread_cond_t turn_has_passed;
	size_t batches_taken;
	size_t batches_added;
	struct ht_error *error;	       /* The first. */
	const struct ht_range *region; /* That of the last run of root pointers. */
	size_t node;		       /* The first whose edges are not complete. */
	size_t link;		       /* The first that is not among the edges. */
	struct ht_span_cursor cursor;

	size_t most_helpers;
	size_t helper_count;
	pthread_t helpers[MAX_HELPERS];
};

static bool finish_nodes_below(struct graph_builder *builder, size_t end)
{
	struct ht_pointer_graph *graph = builder->graph;
	const struct ht_scan_nodes *nodes = builder->memory->nodes;
	while (builder->node < end) {
		for (; builder->link < nodes->links.count &&
		       nodes->links.items[builder->link].from == builder->node;
		     builder->link++)
			if (!ht_array_push(&graph->edges, nodes->links.items[builder->link].to))
				return false;
		graph->first_edge[++builder->node] = (uint32_t)graph->edges.count;
	}
	return graph->edges.count < UINT32_MAX;
}

static bool begin_run(struct ht_pointer_graph *graph, uint64_t start, uint32_t root)
{
	if (graph->runs.count &&
	    graph->runs.items[graph->runs.count - 1].first == graph->root_pointers.count)
		graph->runs.count--;
	return ht_array_push(&graph->runs,
			     (struct ht_root_run){ start, graph->root_pointers.count, root });
}

static bool add_batch(struct graph_builder *builder, const struct ht_scan_batch *batch)
{
	struct ht_pointer_graph *graph = builder->graph;
	for (size_t i = 0; i < batch->edge_count; i++)
		if (!finish_nodes_below(builder, batch->edges[i].from) ||
		    !ht_array_push(&graph->edges, batch->edges[i].to))
			return false;
	for (size_t span = 0, i = 0; span < batch->span_count; span++) {
		const struct ht_range *region = batch->spans[span].region;
		if (region != builder->region && !begin_run(graph, region->start, region->tag))
			return false;
		builder->region = region;
		for (; i < batch->root_pointer_ends[span]; i++)
			if (!ht_array_push(&graph->root_pointers, batch->root_pointers[i]))
				return false;
	}
	return true;
}

static void *read_batches(void *argument);

static bool create_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, HELPER_STACK_BYTES);
	int errnum = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return errnum == 0;
}

static void *return_at_once(void *argument)
{
	return argument;
}

/* A thread's end makes system calls that the writer does not otherwise need. */
static bool try_thread(void)
{
	pthread_t thread;
	return create_thread(&thread, return_at_once, NULL) && pthread_join(thread, NULL) == 0;
}

/* If a limit or a filter forbids it, the other threads do the work. */
static void start_helper(struct graph_builder *builder)
{
	static bool is_allowed;
	is_allowed = is_allowed || ht_seccomp_allows(try_thread);
	if (is_allowed &&
	    create_thread(&builder->helpers[builder->helper_count], read_batches, builder))
		builder->helper_count++;
	else
		builder->most_helpers = 0;
}

/* Call with the lock held, which this releases for a while. Returns whether to go on. */
static bool read_batch(struct graph_builder *builder, struct ht_scan_batch *batch)
{
	if (builder->error ||
	    (builder->error = ht_scan_batch_fill(batch, builder->memory, &builder->cursor)) ||
	    !batch->span_count)
		return false;
	size_t turn = builder->batches_taken++;
	if (builder->helper_count < MIN(turn / BATCHES_PER_HELPER, builder->most_helpers))
		start_helper(builder);

	pthread_mutex_unlock(&builder->lock);
	struct ht_error *error =
		ht_scan_batch_search(batch, builder->memory, builder->graph->is_doubtful);
	pthread_mutex_lock(&builder->lock);

	while (builder->batches_added != turn)
		pthread_cond_wait(&builder->turn_has_passed, &builder->lock);
	if (builder->error)
		ht_error_destroy(error);
	else
		builder->error = error || add_batch(builder, batch) ? error : &ht_no_memory;
	builder->batches_added++;
	pthread_cond_broadcast(&builder->turn_has_passed);
	return true;
}

/* Returns NULL if there was no memory to take part. Otherwise no batch is left to take. */
static void *read_batches(void *argument)
{
	struct graph_builder *builder = argument;
	HT_AUTO_FREE struct ht_scan_batch *batch = malloc(sizeof(*batch));
	if (!batch)
		return NULL;
	pthread_mutex_lock(&builder->lock);
	while (read_batch(builder, batch))
		continue;
	pthread_mutex_unlock(&builder->lock);
	return builder;
}

struct ht_error *ht_pointer_graph_read(struct ht_pointer_graph *graph,
				       const struct ht_scanned_memory *memory)
{
	size_t node_count = memory->nodes->count, cores = (size_t)ht_shared_limits().cores;
	struct graph_builder builder = { graph, memory, PTHREAD_MUTEX_INITIALIZER,
					 PTHREAD_COND_INITIALIZER,
					 .most_helpers = MIN(cores - 1, MAX_HELPERS) };
	graph->first_edge = ht_calloc_large(node_count + 1, sizeof(*graph->first_edge));
	graph->is_doubtful = calloc(node_count, sizeof(*graph->is_doubtful));
	if (!graph->first_edge || !graph->is_doubtful || !read_batches(&builder))
		return &ht_no_memory;
	for (size_t i = 0; i < builder.helper_count; i++)
		pthread_join(builder.helpers[i], NULL);
	return builder.error || finish_nodes_below(&builder, node_count) ? builder.error
									 : &ht_no_memory;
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
