#include "common/symbols/modules.h"

#include <string.h>

#include "common/base/compiler.h"

static size_t first_ending_after(const struct ht_modules *modules, uint64_t address)
{
	return ht_partition_point(modules->loaded.count, i,
				  modules->loaded.items[i].end <= address);
}

static void unload(struct ht_modules *modules, size_t index)
{
	struct ht_module *module = &modules->loaded.items[index];
	for (size_t i = 0; i < HT_UNLOADED_OBJECTS && modules->unloaded[modules->next_unloaded];
	     i++)
		modules->next_unloaded = (modules->next_unloaded + 1) % HT_UNLOADED_OBJECTS;
	ht_object_destroy(modules->unloaded[modules->next_unloaded]);
	modules->unloaded[modules->next_unloaded] = module->object;
	modules->next_unloaded = (modules->next_unloaded + 1) % HT_UNLOADED_OBJECTS;
	memmove(module, module + 1, (--modules->loaded.count - index) * sizeof(*module));
}

static struct ht_object *object_for(struct ht_modules *modules, const struct ht_module_info *info)
{
	for (size_t i = 0; i < HT_UNLOADED_OBJECTS; i++) {
		struct ht_object *object = modules->unloaded[i];
		if (object && ht_object_is_reusable_for(object, info)) {
			modules->unloaded[i] = NULL;
			ht_close_at(&info->fd);
			return object;
		}
	}
	return ht_object_create(modules->search, info);
}

bool ht_modules_add(struct ht_modules *modules, const struct ht_module_info *info)
{
	if (info->start >= info->end) {
		ht_close_at(&info->fd);
		return true;
	}
	size_t index = first_ending_after(modules, info->start);
	while (index < modules->loaded.count && modules->loaded.items[index].start < info->end)
		unload(modules, index);

	struct ht_object *object = object_for(modules, info);
	if (!object || !ht_array_reserve(&modules->loaded, modules->loaded.count + 1)) {
		ht_object_destroy(object);
		return false;
	}
	struct ht_module *module = &modules->loaded.items[index];
	memmove(module + 1, module, (modules->loaded.count++ - index) * sizeof(*module));
	*module = (struct ht_module){ info->start, info->end, info->bias, object };
	return true;
}

bool ht_modules_remove(struct ht_modules *modules, uint64_t start)
{
	size_t index = first_ending_after(modules, start);
	if (index == modules->loaded.count || modules->loaded.items[index].start != start)
		return false;
	unload(modules, index);
	return true;
}

const struct ht_module *ht_modules_find(const struct ht_modules *modules, uint64_t address)
{
	size_t index = first_ending_after(modules, address);
	if (index == modules->loaded.count || modules->loaded.items[index].start > address)
		return NULL;
	return &modules->loaded.items[index];
}

void ht_modules_deinit(struct ht_modules *modules)
{
	for (size_t i = 0; i < modules->loaded.count; i++)
		ht_object_destroy(modules->loaded.items[i].object);
	for (size_t i = 0; i < HT_UNLOADED_OBJECTS; i++)
		ht_object_destroy(modules->unloaded[i]);
	free(modules->loaded.items);
}
