#include "preload/shim/patch/own_imports.h"

#include "preload/shim/elf/loader.h"
#include "preload/shim/patch/patch.h"

extern const char __ehdr_start[] HT_HIDDEN;

struct ht_own_slots ht_own_slots = { realloc, free };

struct import_binding {
	struct ht_image shim;
	struct ht_image c_library;
};

static bool read_image(const struct link_map *module, struct ht_image *ret)
{
	struct dl_phdr_info info;
	if (!ht_module_from_map(module, &info))
		return false;
	*ret = ht_image_of(&info);
	return true;
}

static bool find_c_library(struct ht_image *ret)
{
	for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
		if (read_image(module, ret) && ht_image_is_c_library(ret))
			return true;
	return false;
}

static void bind_to_c_library(struct ht_bound_slot slot, void *argument)
{
	const struct import_binding *binding = argument;
	uintptr_t bound = *slot.word;
	if (!slot.is_import || ht_image_holds(&binding->c_library, (void *)bound, 1, PF_X))
		return;
	void *function = ht_image_resolve(&binding->c_library, slot.name);
	if (function)
		ht_patch_word(slot.word,
			      ht_protection_at(&binding->shim.info, (uintptr_t)slot.word), bound,
			      (uintptr_t)function);
}

void ht_bypass_interposers(void)
{
	struct link_map shim = { .l_addr = (uintptr_t)__ehdr_start, .l_ld = _DYNAMIC };
	struct import_binding binding;
	if (!find_c_library(&binding.c_library))
		return;
	ht_dl_find_object = ht_image_export(&binding.c_library, "_dl_find_object");
	if (read_image(&shim, &binding.shim))
		ht_image_visit_slots(&binding.shim, bind_to_c_library, &binding);
}

void ht_own_slots_bind(void)
{
	ht_own_slots.realloc = ht_program_symbol("realloc");
	ht_own_slots.free = ht_program_symbol("free");
}

void ht_own_slots_visit(void (*visit)(struct ht_bound_slot slot, void *argument), void *argument)
{
	visit((struct ht_bound_slot){ "realloc", (uintptr_t *)&ht_own_slots.realloc, false },
	      argument);
	visit((struct ht_bound_slot){ "free", (uintptr_t *)&ht_own_slots.free, false }, argument);
}
