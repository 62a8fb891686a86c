#include "preload/shim/hooks/injection.h"

#include <dlfcn.h>

#include "preload/shim/base/system.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/patch/got.h"

enum {
	MAX_HOOKS = 512,
	LOADER_FUNCTIONS = 4 /* It keeps its own pointers to malloc, calloc, realloc and free. */
};

static struct ht_redirection hooks[MAX_HOOKS];
static size_t hook_count; /* 0 unless the process is hooked. */
static bool reaches_loader;

static void add_hook(struct ht_dynamic_function export, void *shim)
{
	/* Of several versions only the default is hooked. The others' callers keep what they have.
	 */
	void *default_version = ht_image_export(shim, export.name);
	if (default_version && default_version != export.address)
		return;
	void *original = export.address ? ht_first_definition(export.name) : NULL;
	/* The program's own definitions would come before a preloaded shim's too. */
	if (original && !ht_is_defined_by_program(original) && hook_count < MAX_HOOKS)
		hooks[hook_count++] =
			(struct ht_redirection){ export.name, original, export.address };
}

static void choose_hooks(void)
{
	struct ht_image shim;
	hook_count = 0;
	if (ht_image_at(hooks, &shim))
		ht_image_visit_functions(&shim, add_hook, &shim);
}

static int redirect_definitions(struct dl_phdr_info *module, size_t size, void *done)
{
	(void)size;
	struct ht_image image = ht_image_of(module);
	if (!ht_image_is_shim(&image))
		*(bool *)done &= ht_got_redirect_definitions(
			&image, (struct ht_redirections){ hooks, hook_count });
	return 0;
}

static int redirect_slots(struct dl_phdr_info *module, size_t size, void *done)
{
	(void)size;
	struct ht_image image = ht_image_of(module);
	struct ht_redirections table = { hooks, hook_count };
	*(bool *)done &= ht_got_redirect(&image, table);
	if (ht_module_is_loader(module)) {
		size_t changed;
		*(bool *)done &= ht_got_redirect_relro(&image, table, &changed);
		reaches_loader |= changed >= LOADER_FUNCTIONS;
	}
	ht_got_redirect_data(&image, table);
	return 0;
}

/*
 * Once the definitions have changed, the loader binds all later libraries to the new addresses by
 * itself, before their constructors run. So the second pass finds nothing to change in a library
 * that is still being relocated, provided that the loads begun before the first have finished.
 */
static bool redirect(void)
{
	bool done = true;
	dl_iterate_phdr(redirect_definitions, &done);
	Dl_info unused;
	dladdr(hooks, &unused); /* Only to wait for those loads: it takes dlopen's lock. */
	dl_iterate_phdr(redirect_slots, &done);
	return done;
}

const char *ht_hook_process(void)
{
	choose_hooks();
	return redirect() ? NULL : "it may not change the protection of its own memory";
}

void ht_hook_stragglers(void)
{
	if (hook_count)
		redirect();
}

void ht_unhook_process(void)
{
	for (struct ht_redirection *hook = hooks; hook < hooks + hook_count; hook++)
		*hook = (struct ht_redirection){ hook->name, hook->to, hook->from };
	if (hook_count)
		redirect();
	hook_count = 0;
	reaches_loader = false;
}

bool ht_hooks_reach_loader(void)
{
	return reaches_loader;
}
