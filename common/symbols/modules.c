#include "common/symbols/modules.h"

#include <string.h>

#include "common/base/compiler.h"

struct ht_module *ht_module_create(const struct ht_module_info *info)
{
	size_t path_size = strlen(info->path) + 1;
	struct ht_module *module = calloc(1, sizeof(*module) + path_size + info->build_id_size);
	if (!module) {
		ht_close_at(&info->fd);
		return NULL;
	}
	module->info = *info;
	module->info.path = memcpy(module->storage, info->path, path_size);
	if (info->build_id_size)
		module->info.build_id =
			memcpy(module->storage + path_size, info->build_id, info->build_id_size);
	return module;
}

void ht_module_destroy(struct ht_module *module)
{
	ht_close_at(&module->info.fd);
	free(module);
}

static size_t first_ending_after(const struct ht_modules *modules, uint64_t address)
{
	return ht_partition_point(modules->loaded.count, i,
				  modules->loaded.items[i]->info.end <= address);
}

bool ht_modules_add(struct ht_modules *modules, struct ht_module *module)
{
	if (!ht_array_reserve(&modules->loaded, modules->loaded.count + 1)) {
		ht_module_destroy(module);
		return false;
	}
	size_t index = first_ending_after(modules, module->info.start);
	struct ht_module **slot = &modules->loaded.items[index];
	memmove(slot + 1, slot, (modules->loaded.count++ - index) * sizeof(void *));
	*slot = module;
	return true;
}

struct ht_module *ht_modules_take(struct ht_modules *modules, uint64_t start, uint64_t end)
{
	size_t index = first_ending_after(modules, start);
	if (index == modules->loaded.count || modules->loaded.items[index]->info.start >= end)
		return NULL;
	struct ht_module **slot = &modules->loaded.items[index], *module = *slot;
	memmove(slot, slot + 1, (--modules->loaded.count - index) * sizeof(void *));
	return module;
}

struct ht_module *ht_modules_find(const struct ht_modules *modules, uint64_t address)
{
	size_t index = first_ending_after(modules, address);
	if (index == modules->loaded.count || modules->loaded.items[index]->info.start > address)
		return NULL;
	return modules->loaded.items[index];
}

void ht_modules_deinit(struct ht_modules *modules)
{
	for (size_t i = 0; i < modules->loaded.count; i++)
		ht_module_destroy(modules->loaded.items[i]);
	free(modules->loaded.items);
}
