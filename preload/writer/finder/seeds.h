/* Where the search for an allocator's functions begins: its messages, and any names that it has. */
#pragma once

#include "common/symbols/elf/symtab.h"
#include "preload/protocol/entry_search.h"
#include "preload/writer/finder/code_graph.h"

struct ht_seed {
	uint32_t function;
	enum ht_entry_kind named_kind;
	/* It is surely the allocator's. If not, it only has a name that any library may use. */
	bool is_certain;
	bool is_slow_path; /* Every way to allocate calls it, whenever a cache is empty. */
};

struct ht_seeds {
	HT_ARRAY(struct ht_seed) list;
};

/* A function may be listed more than once. */
struct ht_seeds ht_find_seeds(const struct ht_code_graph *graph, const struct ht_symtab *symbols,
			      enum ht_allocator_family family);
