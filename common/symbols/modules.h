/* What is loaded where in the traced process. Zero-initialise it and set `search`. */
#pragma once

#include "common/base/array.h"
#include "common/symbols/object.h"

/* Programs reload the same plugins often, so this many unloaded objects are kept for reuse. */
#define HT_UNLOADED_OBJECTS 16

struct ht_module {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	struct ht_object *object;
};

struct ht_modules {
	const struct ht_symbol_search *search;
	HT_ARRAY(struct ht_module) loaded; /* By address. */
	struct ht_object *unloaded[HT_UNLOADED_OBJECTS];
	size_t next_unloaded;
};

/* Replaces the modules that info overlaps, and takes over info->fd. False when memory runs out. */
bool ht_modules_add(struct ht_modules *modules, const struct ht_module_info *info);
/* Returns whether a module started there. */
bool ht_modules_remove(struct ht_modules *modules, uint64_t start);
const struct ht_module *ht_modules_find(const struct ht_modules *modules, uint64_t address);
void ht_modules_deinit(struct ht_modules *modules);
