#include "preload/shim/unwind/modules.h"

#include <dlfcn.h>
#include <string.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/private_heap.h"
#include "preload/shim/base/session.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/transport/channel.h"

struct loaded_module {
	struct ht_code code;
	struct loaded_module *next;
	const char *loader_name; /* The loader frees this string at the unload. We never read it. */
	uintptr_t bias;
	uint8_t build_id_size;
	uint8_t build_id[HT_MAX_BUILD_ID];
	char name[];
};

struct ht_code ht_loader;

static struct loaded_module *modules; /* Guarded by ht_process.modules_lock. */
static unsigned long long loads_scanned;
static ht_module_listener *_Atomic listener;

void ht_modules_listen(ht_module_listener *new_listener)
{
	listener = new_listener;
}

static void tell_writer(const struct loaded_module *module, bool loaded)
{
	if (!ht_session_is_connected())
		return;
	struct ht_module_change *change = &ht_control->module;
	change->loaded = loaded;
	change->start = module->code.start;
	change->end = module->code.end;
	change->bias = module->bias;
	change->build_id_size = module->build_id_size;
	memcpy(change->build_id, module->build_id, sizeof(change->build_id));
	ht_join(change->name, sizeof(change->name), module->name);
	ht_ask_writer(&ht_control->change_module);
}

static void notify(const struct loaded_module *module, bool loaded)
{
	if (listener)
		listener(&module->code, loaded);
	tell_writer(module, loaded);
}

static void drop(struct loaded_module **link)
{
	struct loaded_module *module = *link;
	*link = module->next;
	notify(module, false);
	ht_private_free(module);
}

static void read_build_id(struct loaded_module *module, const struct dl_phdr_info *info)
{
	struct ht_elf_note_cursor cursor = { 0 };
	size_t size;
	const void *id = ht_next_elf_note(info, &cursor, "GNU", NT_GNU_BUILD_ID, &size);
	if (id && size <= HT_MAX_BUILD_ID) {
		module->build_id_size = (uint8_t)size;
		memcpy(module->build_id, id, size);
	}
}

/* Returns the module's entry, which may be old. Any other that overlaps it has been unloaded. */
static struct loaded_module *add(const struct dl_phdr_info *info)
{
	struct ht_code code = ht_code_of(info);
	if (code.start >= code.end)
		return NULL;
	for (struct loaded_module **link = &modules; *link;) {
		struct loaded_module *known = *link;
		if (known->code.start == code.start && known->loader_name == info->dlpi_name)
			return known;
		if (known->code.start < code.end && code.start < known->code.end)
			drop(link);
		else
			link = &known->next;
	}

	const char *name = *info->dlpi_name ? info->dlpi_name : ht_session.executable;
	size_t name_size = strlen(name) + 1;
	struct loaded_module *module = ht_private_alloc(sizeof(*module) + name_size);
	if (!module)
		return NULL;
	*module =
		(struct loaded_module){ code, modules, info->dlpi_name, info->dlpi_addr, 0, { 0 } };
	memcpy(module->name, name, name_size);
	read_build_id(module, info);
	notify(module, true);
	modules = module;
	return module;
}

static int visit(struct dl_phdr_info *info, size_t size, void *is_first)
{
	(void)size;
	/* Stop at once if nothing has been loaded. The loader's lock guards loads_scanned. */
	if (*(bool *)is_first && info->dlpi_adds == loads_scanned)
		return 1;
	*(bool *)is_first = false;
	loads_scanned = info->dlpi_adds;

	ht_lock(&ht_process.modules_lock);
	struct loaded_module *module = add(info);
	if (module && !ht_loader.end && ht_module_is_loader(info))
		ht_loader = module->code;
	ht_unlock(&ht_process.modules_lock);
	return 0;
}

void ht_modules_scan(void)
{
	bool is_first = true;
	dl_iterate_phdr(visit, &is_first);
}

void ht_modules_forget_all(void)
{
	ht_lock(&ht_process.modules_lock);
	while (modules)
		drop(&modules);
	loads_scanned = 0;
	ht_unlock(&ht_process.modules_lock);
}

void ht_modules_announce_all(void)
{
	ht_lock(&ht_process.modules_lock);
	for (const struct loaded_module *module = modules; module; module = module->next)
		tell_writer(module, true);
	ht_unlock(&ht_process.modules_lock);
}

void ht_modules_drop_by_name(const void *block)
{
	ht_lock(&ht_process.modules_lock);
	for (struct loaded_module **link = &modules; *link; link = &(*link)->next) {
		if ((*link)->loader_name == block) {
			drop(link);
			break;
		}
	}
	ht_unlock(&ht_process.modules_lock);
}

/* _dl_find_object takes no lock, so it may be called from anywhere. It came with glibc 2.35. */
#ifdef DLFO_STRUCT_HAS_EH_DBASE
static bool is_still_loaded(const struct loaded_module *module)
{
	struct dl_find_object found;
	/* A module that is still being loaded is not listed yet, but its memory is there. */
	if (_dl_find_object((void *)module->code.start, &found) != 0)
		return ht_loader_is_adding() && ht_is_readable(module->code.start);
	return (uintptr_t)found.dlfo_eh_frame == (uintptr_t)module->code.eh_frame_hdr;
}

static struct loaded_module *discover(uintptr_t address)
{
	struct dl_phdr_info info;
	return ht_module_at((void *)address, &info) ? add(&info) : NULL;
}
#else
static bool is_still_loaded(const struct loaded_module *module)
{
	return ht_is_readable(module->code.start);
}

static struct loaded_module *discover(uintptr_t address)
{
	(void)address;
	return NULL;
}
#endif

void ht_modules_drop_unloaded(void)
{
	ht_lock(&ht_process.modules_lock);
	for (struct loaded_module **link = &modules; *link;) {
		if (is_still_loaded(*link))
			link = &(*link)->next;
		else
			drop(link);
	}
	ht_unlock(&ht_process.modules_lock);
}

const struct ht_code *ht_modules_find_code(uintptr_t address)
{
	struct loaded_module *module = modules;
	while (module && !ht_code_holds(&module->code, address))
		module = module->next;
	if (!module)
		module = discover(address);
	return module ? &module->code : NULL;
}

void ht_modules_cover(const uintptr_t *addresses, size_t count)
{
	/* While the loader allocates through us, every module is known already. */
	if (ht_session.sees_loader)
		return;
	ht_lock(&ht_process.modules_lock);
	for (size_t i = 0; i < count; i++)
		ht_modules_find_code(addresses[i] - 1);
	ht_unlock(&ht_process.modules_lock);
}
