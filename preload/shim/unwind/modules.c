#include "preload/shim/unwind/modules.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/unwind/module_table.h"

struct ht_code ht_loader;

/* Encloses all that the unwinder has asked for outside any module. Guarded by modules_lock. */
static struct ht_code generated_code;
static unsigned long long loads_scanned;
static ht_module_listener *_Atomic listener;

void ht_modules_listen(ht_module_listener *new_listener)
{
	listener = new_listener;
}

static void list_segments(struct ht_module_change *change, const struct dl_phdr_info *info)
{
	uintptr_t mask = (uintptr_t)getpagesize() - 1;
	uint32_t count = 0;
	for (size_t i = 0; info && i < ht_segment_count(info) && count < HT_MAX_SEGMENTS; i++) {
		struct ht_segment segment = ht_segment_at(info, i);
		if (segment.type == PT_LOAD)
			change->segments[count++] = (struct ht_module_segment){
				.start = segment.start & ~mask,
				.file_end = (segment.start + segment.file_size + mask) & ~mask,
				.end = (segment.start + segment.size + mask) & ~mask,
				.protection = (segment.flags & PF_R ? PROT_READ : 0) |
					      (segment.flags & PF_W ? PROT_WRITE : 0) |
					      (segment.flags & PF_X ? PROT_EXEC : 0),
			};
	}
	change->segment_count = count;
}

static bool await_writer(void)
{
	return ht_session_is_connected() && ht_await_answer(&ht_control->change_module);
}

/* The wait for the writer comes after the lock, so that signal handlers can run during it. */
static void unlock_modules(void)
{
	ht_unlock(&ht_process.modules_lock);
	await_writer();
}

/* `info` is NULL unless the module has just been found. */
static void describe(const struct ht_loaded_module *module, bool loaded,
		     const struct dl_phdr_info *info, struct ht_module_change *change)
{
	change->loaded = loaded;
	change->start = module->code.start;
	change->end = module->code.end;
	change->bias = module->bias;
	list_segments(change, info);
	change->build_id_size = module->build_id_size;
	memcpy(change->build_id, module->build_id, sizeof(change->build_id));
	ht_join(change->name, sizeof(change->name), module->name);
}

static void tell_writer(const struct ht_loaded_module *module, bool loaded,
			const struct dl_phdr_info *info)
{
	if (!await_writer())
		return;
	describe(module, loaded, info, &ht_control->modules[0]);
	ht_control->module_count = 1;
	ht_post_request(&ht_control->change_module);
}

static void notify(const struct ht_loaded_module *module, bool loaded,
		   const struct dl_phdr_info *info)
{
	if (listener)
		listener(&module->code, loaded);
	tell_writer(module, loaded, info);
}

static void drop(struct ht_loaded_module *module)
{
	ht_module_table_remove(module);
	notify(module, false, NULL);
}

bool ht_modules_was_unwound(const struct ht_code *code)
{
	return ((const struct ht_loaded_module *)code)->is_unwound;
}

static void read_build_id(struct ht_loaded_module *module, const struct dl_phdr_info *info)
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
static struct ht_loaded_module *add(const struct dl_phdr_info *info)
{
	struct ht_code code = ht_code_of(info);
	if (code.start >= code.end)
		return NULL;
	for (struct ht_loaded_module *known;
	     (known = ht_module_table_overlapping(code.start, code.end)); drop(known))
		if (known->code.start == code.start && known->loader_name == info->dlpi_name)
			return known;

	struct ht_loaded_module *module =
		ht_module_table_create(*info->dlpi_name ? info->dlpi_name : ht_session.executable);
	if (!module)
		return NULL;
	module->code = code;
	module->loader_name = info->dlpi_name;
	module->bias = info->dlpi_addr;
	module->is_unwound = code.start < generated_code.end && generated_code.start < code.end;
	read_build_id(module, info);
	notify(module, true, info);
	ht_module_table_insert(module);
	return module;
}

static void add_from_loader(const struct dl_phdr_info *info)
{
	ht_lock(&ht_process.modules_lock);
	struct ht_loaded_module *module = add(info);
	if (module)
		module->is_scanned = true;
	if (module && !ht_loader.end && ht_module_is_loader(info))
		ht_loader = module->code;
	unlock_modules();
}

bool ht_modules_describe(const struct dl_phdr_info *info, struct ht_module_change *ret)
{
	ht_lock(&ht_process.modules_lock);
	const struct ht_loaded_module *module = add(info);
	if (module)
		describe(module, true, NULL, ret);
	unlock_modules();
	return module;
}

/* The loader's entry for a module, or NULL. It has none to show while it is loading the module. */
static const struct link_map *link_map_of(const struct ht_loaded_module *module)
{
	struct ht_found_object found;
	if (ht_find_object((void *)module->code.start, &found) &&
	    found.map->l_name == module->loader_name)
		return found.map;
	return NULL;
}

/*
 * The loader appends to its list, so only the modules after a known one can be new. Call with the
 * list locked. Returns false if all of it must be scanned.
 */
static bool add_from_end_of_list(void)
{
	const struct link_map *map = NULL;
	ht_lock(&ht_process.modules_lock);
	const struct ht_loaded_module *known = NULL;
	while (!map && (known = ht_module_table_before(known)))
		map = known->is_scanned ? link_map_of(known) : NULL;
	ht_unlock(&ht_process.modules_lock);
	if (!map)
		return false;

	while ((map = map->l_next)) {
		struct dl_phdr_info info;
		if (!ht_module_from_map(map, &info))
			return false;
		add_from_loader(&info);
	}
	return true;
}

static int visit(struct dl_phdr_info *info, size_t size, void *is_first)
{
	(void)size;
	if (*(bool *)is_first) {
		*(bool *)is_first = false;
		/* The loader's lock guards loads_scanned. */
		if (info->dlpi_adds == loads_scanned)
			return 1;
		loads_scanned = info->dlpi_adds;
		if (add_from_end_of_list())
			return 1;
	}
	add_from_loader(info);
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
	for (struct ht_loaded_module *module; (module = ht_module_table_before(NULL));)
		drop(module);
	loads_scanned = 0;
	unlock_modules();
}

void ht_modules_announce_all(void)
{
	ht_lock(&ht_process.modules_lock);
	const struct ht_loaded_module *module = ht_module_table_before(NULL);
	while (module && await_writer()) {
		uint32_t count = 0;
		for (; module && count < HT_MODULES_AT_ONCE;
		     module = ht_module_table_before(module))
			describe(module, true, NULL, &ht_control->modules[count++]);
		ht_control->module_count = count;
		ht_post_request(&ht_control->change_module);
	}
	unlock_modules();
}

void ht_modules_drop_by_name(const void *block)
{
	ht_lock(&ht_process.modules_lock);
	struct ht_loaded_module *module = ht_module_table_named(block);
	if (module)
		drop(module);
	unlock_modules();
}

static bool is_still_loaded(const struct ht_loaded_module *module)
{
	struct ht_found_object found;
	if (ht_find_object((void *)module->code.start, &found))
		return found.eh_frame_hdr == module->code.eh_frame_hdr;
	/* A module that is still being loaded is not listed yet, but its memory is there. */
	return (!ht_dl_find_object || ht_loader_is_adding()) && ht_is_readable(module->code.start);
}

void ht_modules_drop_unloaded(void)
{
	ht_lock(&ht_process.modules_lock);
	for (struct ht_loaded_module *module = NULL; (module = ht_module_table_before(module));)
		if (!is_still_loaded(module))
			drop(module);
	unlock_modules();
}

static struct ht_loaded_module *discover(uintptr_t address)
{
	struct dl_phdr_info info;
	return ht_module_at((void *)address, &info) ? add(&info) : NULL;
}

static void note_generated_code(uintptr_t address)
{
	if (address == UINTPTR_MAX) /* A return address of 0, less one. */
		return;
	if (!generated_code.end || address < generated_code.start)
		generated_code.start = address;
	if (address >= generated_code.end)
		generated_code.end = address + 1;
}

const struct ht_code *ht_modules_find_code(uintptr_t address)
{
	struct ht_loaded_module *module = ht_module_table_overlapping(address, address + 1);
	if (!module && (module = discover(address)))
		await_writer();
	if (module)
		module->is_unwound = true;
	else
		note_generated_code(address);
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
