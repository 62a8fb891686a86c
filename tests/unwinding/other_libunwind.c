/*
 * Stands for a libunwind whose unw_dyn_info_t has a member less than ours, as 1.3's has. It takes
 * the library's name, and the real one is its dependency.
 */
#include <dlfcn.h>
#include <libunwind.h>
#include <string.h>

#ifndef SHIFT
#define SHIFT 8
#endif

#define QUOTE(name) #name
#define SYMBOL_NAME(name) QUOTE(name)
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)

typedef int table_search(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			 unw_proc_info_t *info, int need_unwind_info, void *argument);

int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *info, int need_unwind_info, void *argument)
{
	table_search *real = (table_search *)dlsym(RTLD_NEXT, SYMBOL_NAME(search_unwind_table));
	unw_dyn_info_t seen = *table;
	memcpy(&seen.u, (char *)&table->u - SHIFT, sizeof(seen.u));
	return real(space, ip, &seen, info, need_unwind_info, argument);
}
