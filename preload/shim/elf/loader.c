#include "preload/shim/elf/loader.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stddef.h>

bool ht_loader_is_adding_to_other_namespace(void)
{
	/* glibc lists the namespaces since 2.35, which also brought this macro. */
#ifdef DLFO_STRUCT_HAS_EH_DBASE
	const struct r_debug_extended *space = (const void *)&_r_debug;
	/*
	 * _r_debug is declared shorter than it is, so hide from the compiler what this points at.
	 */
	__asm__("" : "+r"(space));
	while (_r_debug.r_version >= 2 && (space = space->r_next))
		if (space->base.r_state == RT_ADD)
			return true;
#endif
	return false;
}

void *ht_program_symbol(const char *name)
{
	/* A handle is a link map, and the first in the list is the program's. */
	return dlsym(_r_debug.r_map, name);
}

static bool is_defined_in(const struct link_map *module, const void *function)
{
	Dl_info info;
	void *found;
	return dladdr1(function, &info, &found, RTLD_DL_LINKMAP) && found == module;
}

bool ht_is_defined_by_program(const void *function)
{
	return is_defined_in(_r_debug.r_map, function);
}

/*
 * If a program that is not position-independent takes the address of a library's function, dlsym
 * gives the program's PLT entry for it. That is no definition, and calling it would lead back to
 * us.
 */
static bool is_plt_entry(const void *function)
{
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	return ht_is_defined_by_program(function) &&
	       dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	       symbol->st_shndx == SHN_UNDEF;
}

void *ht_first_definition(const char *name)
{
	void *function = ht_program_symbol(name);
	if (!function || !is_plt_entry(function))
		return function;
	for (const struct link_map *module = _r_debug.r_map->l_next; module;
	     module = module->l_next) {
		void *library = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD);
		function = library ? dlsym(library, name) : NULL;
		if (library)
			dlclose(library);
		if (function && is_defined_in(module, function))
			return function;
	}
	return NULL;
}

void *ht_open_c_library(void)
{
	return dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
}

void ht_forget_loader_errors(void)
{
	/* The first call takes the pending error, and the second frees its text. */
	dlerror();
	dlerror();
}
