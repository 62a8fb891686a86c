#include "preload/shim/unwind/module_table.h"

#include <string.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/system.h"

#define MODULE_OF(node, member) module_at(node, offsetof(struct ht_loaded_module, member))

/* Entries take whole units. They are not in the private heap, which they could fill. */
enum {
	UNIT_BYTES = 128,
	MAX_UNITS = (sizeof(struct ht_loaded_module) + PATH_MAX) / UNIT_BYTES + 1,
	FIRST_CHUNK_BYTES = 16 << 10
};

struct unused_entry {
	struct unused_entry *next;
};

static struct ht_skip_list by_address, by_name, by_age;
static uintptr_t insertions;

static _Alignas(16) char first_chunk[FIRST_CHUNK_BYTES];
static char *chunk = first_chunk;
static size_t chunk_bytes = FIRST_CHUNK_BYTES, chunk_used;
static struct unused_entry *unused[MAX_UNITS + 1];
static struct ht_loaded_module *last_removed;

static struct ht_loaded_module *module_at(struct ht_skip_node *node, size_t offset)
{
	return node ? (void *)((char *)node - offset) : NULL;
}

static size_t units_for(const char *name)
{
	return (sizeof(struct ht_loaded_module) + strnlen(name, PATH_MAX - 1)) / UNIT_BYTES + 1;
}

static void recycle_last_removed(void)
{
	struct unused_entry *entry = (void *)last_removed;
	if (!entry)
		return;
	size_t units = units_for(last_removed->name);
	last_removed = NULL;
	entry->next = unused[units];
	unused[units] = entry;
}

static void *allocate(size_t units)
{
	struct unused_entry *entry = unused[units];
	if (entry) {
		unused[units] = entry->next;
		return entry;
	}
	if (units * UNIT_BYTES > chunk_bytes - chunk_used) {
		char *larger = ht_map(2 * chunk_bytes);
		if (!larger)
			return NULL;
		/* In this order, a child that is forked in between only wastes some of it. */
		chunk = larger;
		atomic_signal_fence(memory_order_seq_cst);
		chunk_used = 0;
		chunk_bytes *= 2;
	}
	chunk_used += units * UNIT_BYTES;
	return chunk + chunk_used - units * UNIT_BYTES;
}

struct ht_loaded_module *ht_module_table_create(const char *name)
{
	recycle_last_removed();
	size_t units = units_for(name);
	struct ht_loaded_module *module = allocate(units);
	if (!module)
		return NULL;
	memset(module, 0, units * UNIT_BYTES);
	memcpy(module->name, name, strnlen(name, PATH_MAX - 1));
	return module;
}

void ht_module_table_insert(struct ht_loaded_module *module)
{
	ht_skip_list_insert(&by_age, &module->by_age, ++insertions);
	/* If we have missed an unload, the loader may have reused the block of its name. */
	struct ht_loaded_module *stale = ht_module_table_named(module->loader_name);
	if (stale)
		ht_skip_list_remove(&by_name, &stale->by_name);
	ht_skip_list_insert(&by_name, &module->by_name, (uintptr_t)module->loader_name);
	ht_skip_list_insert(&by_address, &module->by_address, module->code.start);
}

void ht_module_table_remove(struct ht_loaded_module *module)
{
	ht_skip_list_remove(&by_address, &module->by_address);
	ht_skip_list_remove(&by_name, &module->by_name);
	ht_skip_list_remove(&by_age, &module->by_age);
	recycle_last_removed();
	last_removed = module;
}

struct ht_loaded_module *ht_module_table_overlapping(uintptr_t start, uintptr_t end)
{
	struct ht_loaded_module *module =
		MODULE_OF(ht_skip_list_floor(&by_address, end - 1), by_address);
	return module && module->code.end > start ? module : NULL;
}

struct ht_loaded_module *ht_module_table_named(const void *loader_name)
{
	struct ht_loaded_module *module =
		MODULE_OF(ht_skip_list_floor(&by_name, (uintptr_t)loader_name), by_name);
	return module && module->loader_name == loader_name ? module : NULL;
}

struct ht_loaded_module *ht_module_table_before(const struct ht_loaded_module *module)
{
	return MODULE_OF(ht_skip_list_floor(&by_age, module ? module->by_age.key - 1 : UINTPTR_MAX),
			 by_age);
}
