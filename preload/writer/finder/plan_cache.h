/*
 * Keeps plans in $XDG_CACHE_HOME/heaptrace, by the contents of their modules. A cache that is
 * missing, damaged or someone else's is taken to be empty, and no failure is reported.
 */
#pragma once

#include "common/symbols/elf/elf_file.h"
#include "preload/protocol/entry_search.h"

/* All that a plan depends on. */
struct ht_plan_key {
	uint64_t finder; /* Stands for this build of the writer. */
	uint64_t size;
	uint32_t checksums[2];
	uint32_t family;
	uint32_t has_debug_file;
};

struct ht_search_result {
	enum ht_search_step step;
	struct ht_entry_plan plan;
};

struct ht_plan_key ht_plan_key_of(const struct ht_elf_file *file, enum ht_allocator_family family,
				  bool has_debug_file);
bool ht_plan_cache_load(const struct ht_plan_key *key, struct ht_search_result *ret);
void ht_plan_cache_store(const struct ht_plan_key *key, const struct ht_search_result *result);
