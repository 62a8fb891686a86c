#include "preload/writer/scan/variables.h"

#include <sys/param.h>

enum {
	ASKED_AT_ONCE = 128,
	/* Without a symbol, each word is a root, unless this many pointers lie this close in a row.
	 */
	TABLE_POINTERS = 64,
	TABLE_GAP_WORDS = 16,
	MAX_VARIABLES = 100000 /* The pointers after those stay with their mapping. */
};

struct variable_search {
	const struct ht_pointer_graph *graph;
	struct ht_scan_roots *roots;
	struct ht_lookup *lookup;
	struct ht_variable_names *names;
	struct ht_named_frames answer;
	HT_ARRAY(struct ht_root_run) runs; /* The new ones. */

	struct ht_root_run run; /* The one that is being divided, which ends at `end`. */
	size_t end;
	/* The last variable, which may go on in the next run, as from a file's page to zeroed ones.
	 */
	size_t last_root;
	uint64_t last_end;
};

static uint64_t address_of(const struct variable_search *search, size_t pointer)
{
	return search->run.start +
	       search->graph->root_pointers.items[pointer].word * (uint64_t)sizeof(uintptr_t);
}

/* These keep lists of what they have made for the program: streams, modules, slices of memory. */
static bool is_runtime_library(const char *path)
{
	static const char *const prefixes[] = { "libc.so", "ld-linux", "libstdc++.so", "libglib-" };
	for (size_t i = 0; i < HT_COUNT(prefixes); i++)
		if (strncmp(ht_base_name(path), prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

/* The first pointer after those of the variable that the last answer was about. */
static size_t end_of_variable(const struct variable_search *search, size_t first)
{
	const struct ht_root_pointer *pointers = search->graph->root_pointers.items;
	bool is_named = search->answer.detail > HT_DETAIL_OFFSET;
	size_t next = first + 1;
	while (next < search->end &&
	       address_of(search, next) - address_of(search, first) < search->answer.extent &&
	       (is_named || pointers[next].word - pointers[next - 1].word <= TABLE_GAP_WORDS))
		next++;
	return is_named || next - first >= TABLE_POINTERS ? next : first + 1;
}

static bool add_run(struct variable_search *search, size_t first, size_t root)
{
	size_t count = search->runs.count;
	return (count && search->runs.items[count - 1].root == root) ||
	       ht_array_push(&search->runs, (struct ht_root_run){ 0, first, (uint32_t)root });
}

static bool add_variable(struct variable_search *search, size_t first, const char *module)
{
	const char *symbol = search->answer.list.items[0].function;
	uint64_t address = address_of(search, first);
	if (address < search->last_end)
		return add_run(search, first, search->last_root);
	search->last_root = search->roots->count;
	search->last_end =
		search->answer.detail > HT_DETAIL_OFFSET ? address + search->answer.extent : 0;
	if (!ht_array_reserve(search->names, search->names->count + 1))
		return false;
	char *name = search->names->items[search->names->count++] = strdup(symbol ? symbol : "");
	struct ht_scan_root root = { HT_ROOT_GLOBAL, .name = name,
				     .is_secondary = is_runtime_library(module) };
	return name && add_run(search, first, search->roots->count) &&
	       ht_array_push(search->roots, root);
}

/* Asks about several pointers at once, though one answer may cover them all. Advances *next. */
static bool divide_some(struct variable_search *search, size_t *next)
{
	size_t first = *next, end = MIN(search->end, first + ASKED_AT_ONCE);
	for (size_t i = first; i < end; i++)
		ht_lookup_expect(search->lookup, address_of(search, i));
	for (size_t i = first; i < end; i++) {
		ht_named_frames_clear(&search->answer);
		const char *module =
			ht_lookup_frames(search->lookup, address_of(search, i), &search->answer);
		if (i < *next)
			continue;
		bool is_variable = module && search->answer.list.count;
		if (is_variable ? !add_variable(search, i, module)
				: !add_run(search, i, search->run.root))
			return false;
		*next = is_variable ? end_of_variable(search, i) : i + 1;
	}
	return true;
}

static bool divide_run(struct variable_search *search)
{
	size_t next = search->run.first;
	while (next < search->end && search->roots->items[search->run.root].may_have_variables &&
	       search->names->count < MAX_VARIABLES)
		if (!divide_some(search, &next))
			return false;
	return next == search->end || add_run(search, next, search->run.root);
}

bool ht_divide_among_variables(struct ht_pointer_graph *graph, struct ht_scan_roots *roots,
			       struct ht_lookup *lookup, struct ht_variable_names *names)
{
	struct variable_search search = { graph, roots, lookup, .names = names };
	bool has_memory = true;
	ht_lookup_seek_variables(lookup, true);
	for (size_t i = 0; has_memory && i < graph->runs.count; i++) {
		search.run = graph->runs.items[i];
		search.end = ht_run_end(graph, i);
		has_memory = divide_run(&search);
	}
	ht_lookup_seek_variables(lookup, false);
	ht_named_frames_deinit(&search.answer);
	free(graph->runs.items);
	graph->runs.items = search.runs.items;
	graph->runs.count = search.runs.count;
	graph->runs.capacity = search.runs.capacity;
	return has_memory;
}

void ht_variable_names_deinit(struct ht_variable_names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i]);
	free(names->items);
}
