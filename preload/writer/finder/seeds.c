#include "preload/writer/finder/seeds.h"

#include "common/symbols/code/address_loads.h"
#include "preload/writer/finder/memory.h"

static const struct ht_allocator_traits families[HT_FAMILY_COUNT] = {
	[HT_FAMILY_JEMALLOC] = { { "je_", "_rjem_" }, "<jemalloc>: Error in atexit()", false },
	[HT_FAMILY_MIMALLOC] = { { "mi_" }, "unable to allocate memory (%zu bytes)", true },
	[HT_FAMILY_TCMALLOC] = { { "tc_", "" },
				 "FATAL ERROR: Out of memory trying to allocate internal",
				 false },
	[HT_FAMILY_TBBMALLOC] = { .prefixes = { "scalable_" } },
	[HT_FAMILY_OTHER] = { .prefixes = { "" } },
};

/* Without their prefix. Any other entry point, such as operator new, is known by what it does. */
static const struct function_name {
	const char *text;
	enum ht_entry_kind kind;
	bool is_derived; /* Other libraries have it too, written in terms of malloc. */
} names[] = {
	{ "malloc", HT_ENTRY_MALLOC, false },
	{ "mallocx", HT_ENTRY_MALLOC, false },
	{ "valloc", HT_ENTRY_VALLOC, false },
	{ "pvalloc", HT_ENTRY_VALLOC, false },
	{ "zalloc", HT_ENTRY_MALLOC, false },
	{ "malloc_aligned", HT_ENTRY_MALLOC, false },
	{ "zalloc_aligned", HT_ENTRY_MALLOC, false },
	{ "aligned_malloc", HT_ENTRY_MALLOC, false },
	{ "calloc", HT_ENTRY_CALLOC, false },
	{ "memalign", HT_ENTRY_MEMALIGN, false },
	{ "aligned_alloc", HT_ENTRY_MEMALIGN, false },
	{ "posix_memalign", HT_ENTRY_POSIX_MEMALIGN, false },
	{ "realloc", HT_ENTRY_REALLOC, false },
	{ "rallocx", HT_ENTRY_REALLOC, false },
	{ "realloc_aligned", HT_ENTRY_REALLOC, false },
	{ "aligned_realloc", HT_ENTRY_REALLOC, false },
	{ "xallocx", HT_ENTRY_XALLOCX, false },
	{ "free", HT_ENTRY_FREE, false },
	{ "cfree", HT_ENTRY_FREE, false },
	{ "free_sized", HT_ENTRY_FREE, false },
	{ "free_aligned_sized", HT_ENTRY_FREE, false },
	{ "aligned_free", HT_ENTRY_FREE, false },
	{ "dallocx", HT_ENTRY_FREE, false },
	{ "sdallocx", HT_ENTRY_FREE, false },
	{ "reallocarray", HT_ENTRY_REALLOCARRAY, true },
	{ "strdup", HT_ENTRY_STRDUP, true },
	{ "strndup", HT_ENTRY_STRDUP, true },
};

struct message_search {
	const struct ht_code_graph *graph;
	struct ht_seeds *seeds;
};

static bool add_message_user(void *context, struct ht_address_load load)
{
	const struct message_search *search = context;
	struct ht_bytes message = { (const uint8_t *)search->seeds->traits->message,
				    strlen(search->seeds->traits->message) };
	struct ht_bytes text = ht_binary_at(search->graph->binary, load.target);
	if (!ht_bytes_equal(ht_bytes_slice(text, 0, message.size), message))
		return true;
	struct ht_seed seed = { ht_code_graph_function_at(search->graph, load.last),
				HT_ENTRY_UNKNOWN, true };
	return seed.function == HT_NO_FUNCTION || ht_array_push(&search->seeds->list, seed);
}

static void add_message_users(struct message_search *search)
{
	const struct ht_binary *binary = search->graph->binary;
	ht_finder_needs(
		ht_address_loads_visit(binary, 1, search->graph->end, add_message_user, search));
}

static const struct function_name *look_up(const char *symbol, const char *prefix)
{
	size_t length = strlen(prefix);
	if (strncmp(symbol, prefix, length) != 0)
		return NULL;
	for (size_t i = 0; i < HT_COUNT(names); i++)
		if (strcmp(symbol + length, names[i].text) == 0)
			return &names[i];
	return NULL;
}

static void add_named(struct ht_seeds *seeds, const struct ht_allocator_traits *traits,
		      uint32_t function, const char *symbol)
{
	const struct function_name *name = NULL;
	for (size_t i = 0; !name && traits->prefixes[i]; i++)
		name = look_up(symbol, traits->prefixes[i]);
	bool is_certain = name && !name->is_derived;
	if (name || (name = look_up(symbol, "")))
		ht_finder_needs(ht_array_push(
			&seeds->list, (struct ht_seed){ function, name->kind, is_certain }));
}

struct ht_seeds ht_find_seeds(const struct ht_code_graph *graph, const struct ht_symtab *symbols,
			      enum ht_allocator_family family)
{
	const struct ht_allocator_traits *traits = &families[family];
	struct ht_seeds seeds = { .family = family, .traits = traits };
	if (traits->message && graph->count)
		add_message_users(&(struct message_search){ graph, &seeds });
	for (size_t i = 0; i < symbols->ranges.list.count; i++) {
		const struct ht_interval *range = &symbols->ranges.list.items[i];
		uint32_t function = ht_index_map_get(&graph->starts, range->start);
		const char *symbol = function ? ht_symtab_name(symbols, range) : NULL;
		if (symbol)
			add_named(&seeds, traits, function - 1, symbol);
	}
	return seeds;
}
