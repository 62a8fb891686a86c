/* Questions for glibc's dynamic loader, most of them answered by its debugger interface. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether dlopen is mapping files into the program's namespace. Takes no lock. */
static inline bool ht_loader_is_adding(void)
{
	return _r_debug.r_state == RT_ADD;
}

/* The same for any other namespace, as dlmopen makes them. */
bool ht_loader_is_adding_to_other_namespace(void);

static inline bool ht_module_is_loader(const struct dl_phdr_info *module)
{
	return module->dlpi_addr == _r_debug.r_ldbase;
}

/* Call the rest within the shim's scope. */

/* dlsym in the program's own scope: itself, its first libraries and any RTLD_GLOBAL ones. */
void *ht_program_symbol(const char *name);
/* The function that the loader binds this name to in that scope, or NULL. */
void *ht_first_definition(const char *name);
bool ht_is_defined_by_program(const void *function);
/* A handle for dlsym, or NULL. */
void *ht_open_c_library(void);
/* Clears dlerror(), so that the program's next call of it finds no error of ours. */
void ht_forget_loader_errors(void);
