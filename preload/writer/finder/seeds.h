/* Where the search for an allocator's functions begins: its messages, and any names that it has. */
#pragma once

#include "common/symbols/elf/symtab.h"
#include "preload/protocol/entry_search.h"
#include "preload/writer/finder/code_graph.h"

/* What the search knows of a family of allocators. */
struct ht_allocator_traits {
	const char *prefixes[3];
	const char *message; /* How some text begins that only one of its inner functions uses. */
	/*
	 * As in mimalloc: thin entry points lie several calls above the core, the core calls them
	 * too, and the message is in the slow path of them all. Otherwise it is in code for
	 * the allocator's own data.
	 */
	bool is_layered;
};

struct ht_seed {
	uint32_t function;
	enum ht_entry_kind named_kind; /* HT_ENTRY_UNKNOWN if it uses the message. */
	/* It is surely the allocator's. If not, it only has a name that any library may use. */
	bool is_certain;
};

struct ht_seeds {
	enum ht_allocator_family family;
	const struct ht_allocator_traits *traits;
	HT_ARRAY(struct ht_seed) list;
};

/* A function may be listed more than once. */
struct ht_seeds ht_find_seeds(const struct ht_code_graph *graph, const struct ht_symtab *symbols,
			      enum ht_allocator_family family);
