/*
 * The storage and the indexes behind modules.h. Programs load thousands of plugins, so nothing here
 * takes time in proportion to their number. Call it all with ht_process.modules_lock held.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/elf/segments.h"
#include "preload/shim/unwind/skip_list.h"

struct ht_loaded_module {
	struct ht_code code;
	const char *loader_name; /* The loader frees this string at the unload. We never read it. */
	uintptr_t bias;
	bool is_scanned; /* It was found in the loader's list, as were all that precede it there. */
	bool is_unwound; /* The unwinder has asked for it. */
	uint8_t build_id_size;
	uint8_t build_id[HT_MAX_BUILD_ID];

	struct ht_skip_node by_address;
	struct ht_skip_node by_name;
	struct ht_skip_node by_age;
	char name[];
};

/* Returns a zeroed entry with that name, which is in no index yet, or NULL. */
struct ht_loaded_module *ht_module_table_create(const char *name);
/* It must overlap no other. */
void ht_module_table_insert(struct ht_loaded_module *module);
/* The entry can still be read until the next is created. */
void ht_module_table_remove(struct ht_loaded_module *module);

/* These return NULL if there is none. */
struct ht_loaded_module *ht_module_table_overlapping(uintptr_t start, uintptr_t end);
struct ht_loaded_module *ht_module_table_named(const void *loader_name);
/* The last that was inserted before `module`, which may have been removed, or NULL for the end. */
struct ht_loaded_module *ht_module_table_before(const struct ht_loaded_module *module);
