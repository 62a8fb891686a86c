#include "preload/shim/elf/loader.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stddef.h>

/* glibc's r_debug_extended, which older headers lack. It came with r_version 2, in glibc 2.35. */
struct loader_namespace {
	struct r_debug base;
	const struct loader_namespace *next;
};

bool ht_loader_is_adding_to_other_namespace(void)
{
	const struct loader_namespace *space = (const void *)&_r_debug;
	/*
	 * _r_debug is declared shorter than it is, so hide from the compiler what this points at.
	 */
	__asm__("" : "+r"(space));
	while (_r_debug.r_version >= 2 && (space = space->next))
		if (space->base.r_state == RT_ADD)
			return true;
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
	/* Calling it by name could reach our own hook, before that has anything to forward to. */
	__typeof__(dlclose) *close_library = ht_program_symbol("dlclose");
	for (const struct link_map *module = _r_debug.r_map->l_next; module;
	     module = module->l_next) {
		void *library = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD);
		function = library ? dlsym(library, name) : NULL;
		if (library)
			close_library(library);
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
