#include "preload/writer/scan/snapshot.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "common/base/figure.h"

#define FORCE "; heaptrace --leaks or " HT_LEAKS_VARIABLE "=1 scans it anyway"

/* What is scanned without being asked for. */
#define MOST_BYTES UINT64_C(500000000)
#define MOST_BLOCKS UINT64_C(2000000)
/* Of mappings that are partly in use. Each page costs a look at pagemap. */
#define MOST_ADDRESS_SPACE UINT64_C(100000000000)

static struct ht_error *too_large(const char *what, struct ht_figure figure, struct ht_figure limit)
{
	return ht_error_create("the program has %s %s, and the default limit is %s" FORCE,
			       figure.text, what, limit.text);
}

static struct ht_error *check_bytes(const char *what, uint64_t bytes, uint64_t limit)
{
	return bytes > limit ? too_large(what, ht_format_bytes((int64_t)bytes),
					 ht_format_bytes((int64_t)limit))
			     : NULL;
}

struct ht_error *ht_check_heap_size(const struct ht_heap *heap)
{
	struct ht_error *error = check_bytes("in live blocks", heap->totals.live_bytes, MOST_BYTES);
	uint64_t blocks = error ? 0 : ht_count_live_blocks(heap);
	return blocks > MOST_BLOCKS ? too_large("live blocks", ht_format_count((int64_t)blocks),
						ht_format_count(MOST_BLOCKS))
				    : error;
}

static struct ht_error *check_root_size(const struct ht_scan_regions *regions)
{
	uint64_t resident = 0, reserved = 0;
	uint32_t last = UINT32_MAX;
	for (const struct ht_range *region = ht_range_map_next(&regions->ranges, 0); region;
	     region = ht_range_map_next(&regions->ranges, region->end)) {
		if (!region->tag)
			continue;
		reserved += region->end - region->start;
		resident += region->owner == last
				    ? 0
				    : regions->maps.entries.items[region->owner].resident;
		last = region->owner;
	}
	struct ht_error *error =
		check_bytes("resident in mappings that may point to blocks", resident, MOST_BYTES);
	return error ? error
		     : check_bytes("mapped that may point to blocks", reserved, MOST_ADDRESS_SPACE);
}

/* It gets the next index. */
static bool add_secondary_root(struct ht_scan_roots *roots, const char *name)
{
	return ht_array_push(
		roots, (struct ht_scan_root){ HT_ROOT_OTHER, .name = name, .is_secondary = true });
}

/* What may be a pointer keeps its block from being called lost, but takes no share in it. */
static bool add_doubtful_pointers(struct ht_pointer_graph *graph, struct ht_heap_snapshot *snapshot)
{
	const struct ht_scan_nodes *nodes = &snapshot->nodes;
	uint32_t root = (uint32_t)snapshot->regions.roots.count;
	bool has_memory = add_secondary_root(&snapshot->regions.roots,
					     "unaligned words that may be pointers");
	for (size_t node = 0; has_memory && node < nodes->count; node++) {
		uintptr_t start = (uintptr_t)nodes->starts[node];
		has_memory = !graph->is_doubtful[node] ||
			     ht_pointer_graph_add_words(graph, nodes, root, &start, 1);
	}
	return has_memory;
}

/* A service may keep its only pointer to a connection in an epoll set. */
static bool add_epoll_set(struct ht_pointer_graph *graph, const struct ht_scan_nodes *nodes,
			  uint32_t root, FILE *info)
{
	static const char key[] = " data: ";
	bool has_memory = true;
	for (char line[256]; fgets(line, sizeof(line), info);) {
		const char *data = strstr(line, key);
		uintptr_t word = data ? (uintptr_t)strtoull(data + strlen(key), NULL, 16) : 0;
		has_memory &= !word || ht_pointer_graph_add_words(graph, nodes, root, &word, 1);
	}
	return has_memory;
}

static bool add_epoll_sets(struct ht_pointer_graph *graph, struct ht_heap_snapshot *snapshot,
			   int thread_fd)
{
	static const char epoll[] = "anon_inode:[eventpoll]";
	uint32_t root = (uint32_t)snapshot->regions.roots.count;
	if (!add_secondary_root(&snapshot->regions.roots, "epoll sets"))
		return false;
	int fd = openat(thread_fd, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	bool has_memory = true;
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		char target[sizeof(epoll) + 1] = "", path[NAME_MAX + sizeof("fdinfo/")];
		if (readlinkat(fd, entry->d_name, target, sizeof(epoll)) < 0 ||
		    strcmp(target, epoll) != 0)
			continue;
		snprintf(path, sizeof(path), "fdinfo/%s", entry->d_name);
		FILE *info = ht_proc_open(thread_fd, path);
		if (!info)
			continue;
		has_memory &= add_epoll_set(graph, &snapshot->nodes, root, info);
		fclose(info);
	}
	if (directory)
		closedir(directory);
	return has_memory;
}

static struct ht_error *add_registers(struct ht_pointer_graph *graph,
				      const struct ht_heap_snapshot *snapshot,
				      const struct ht_snapshot_request *request)
{
	size_t threads = request->sources.thread_count;
	for (size_t i = 0; i < threads; i++) {
		uintptr_t words[HT_MAX_REGISTER_WORDS];
		size_t count = 0;
		if (request->caller && i == threads - 1)
			for (; count < HT_CALLER_REGISTERS; count++)
				words[count] = (uintptr_t)request->caller->registers[count];
		else if (!(count = ht_read_registers(request->sources.threads[i].tid, words)))
			return ht_error_from_errno(errno, "a thread's registers cannot be read");
		if (!ht_pointer_graph_add_words(graph, &snapshot->nodes,
						(uint32_t)(snapshot->regions.first_stack + i),
						words, count))
			return &ht_no_memory;
	}
	return NULL;
}

static struct ht_error *cannot_open(const char *file)
{
	return ht_error_create(
		"the program's %s cannot be opened in /proc (%s)%s", file, strerror(errno),
		errno == EACCES || errno == EPERM
			? "; it must be dumpable, and kernel.yama.ptrace_scope at most 1"
			: "");
}

static struct ht_error *find_regions(struct ht_scan_regions *regions,
				     const struct ht_snapshot_request *request, int thread_fd,
				     int memory)
{
	struct ht_region_sources sources = request->sources;
	sources.memory_fd = memory;
	FILE *smaps = ht_proc_open(thread_fd, "smaps");
	if (!smaps)
		return cannot_open("smaps");
	int errnum = ht_maps_read(&regions->maps, smaps);
	fclose(smaps);
	if (errnum)
		return ht_error_from_errno(errnum, "the program's mappings cannot be listed");
	if (!ht_scan_regions_divide(regions, &sources))
		return &ht_no_memory;
	return request->is_limited ? check_root_size(regions) : NULL;
}

/* Under emulation, the program's addresses may not be those of the process. */
static bool sees_stacks(const struct ht_scan_regions *regions,
			const struct ht_region_sources *sources)
{
	return ht_maps_find(&regions->maps,
			    sources->threads[sources->thread_count - 1].thread_pointer) &&
	       ht_maps_find(&regions->maps, sources->hints->private_heap.start);
}

static struct ht_error *read_graph(struct ht_pointer_graph *graph,
				   struct ht_heap_snapshot *snapshot,
				   const struct ht_snapshot_request *request)
{
	const struct ht_region_sources *sources = &request->sources;
	/* The process's own files are empty once its main thread has ended. */
	char path[32];
	snprintf(path, sizeof(path), "task/%" PRId32, sources->threads[0].tid);
	HT_AUTO_CLOSE int thread_fd =
		openat(sources->memory->process->proc_fd, path, O_PATH | O_CLOEXEC);
	HT_AUTO_CLOSE int memory =
		thread_fd < 0 ? -1 : openat(thread_fd, "mem", O_RDONLY | O_CLOEXEC);
	if (memory < 0)
		return cannot_open("memory");
	HT_AUTO_CLOSE int pagemap = openat(thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	if (pagemap < 0)
		return cannot_open("page table");

	struct ht_error *error = find_regions(&snapshot->regions, request, thread_fd, memory);
	if (error)
		return error;
	if (!sees_stacks(&snapshot->regions, sources))
		return ht_error_create(
			"the program's memory is not where it says, as under emulation");
	struct ht_scanned_memory scanned = { &snapshot->nodes, &snapshot->regions,
					     sources->hints,   (uint64_t)getpagesize(),
					     memory,	       pagemap };
	error = ht_pointer_graph_read(graph, &scanned);
	if (!error)
		error = add_registers(graph, snapshot, request);
	if (error)
		return error;
	return add_epoll_sets(graph, snapshot, thread_fd) && add_doubtful_pointers(graph, snapshot)
		       ? NULL
		       : &ht_no_memory;
}

struct ht_error *ht_heap_snapshot_read(struct ht_heap_snapshot *snapshot,
				       const struct ht_snapshot_request *request)
{
	struct ht_scan_nodes *nodes = &snapshot->nodes;
	if (!ht_scan_nodes_collect(nodes, request->sources.heap))
		return &ht_no_memory;
	struct ht_error *error =
		nodes->counted.blocks ? read_graph(&snapshot->graph, snapshot, request) : NULL;
	ht_scan_nodes_forget_addresses(nodes);
	return error;
}

bool ht_heap_snapshot_analyze(struct ht_heap_snapshot *snapshot, struct ht_lookup *lookup)
{
	if (!snapshot->nodes.counted.blocks)
		return true;
	struct ht_marking marking = { 0 };
	struct ht_scan_roots *roots = &snapshot->regions.roots;
	bool has_memory =
		ht_divide_among_variables(&snapshot->graph, roots, lookup, &snapshot->names) &&
		ht_mark_nodes(&marking, snapshot->nodes.count, &snapshot->graph, roots);
	ht_pointer_graph_deinit(&snapshot->graph);
	has_memory = has_memory &&
		     ht_scan_findings_sum(&snapshot->findings, &snapshot->nodes, &marking, roots);
	ht_marking_deinit(&marking);
	return has_memory;
}

void ht_heap_snapshot_deinit(struct ht_heap_snapshot *snapshot)
{
	ht_scan_regions_deinit(&snapshot->regions);
	ht_scan_nodes_deinit(&snapshot->nodes);
	ht_pointer_graph_deinit(&snapshot->graph);
	ht_variable_names_deinit(&snapshot->names);
	ht_scan_findings_deinit(&snapshot->findings);
}
