/*
 * Notices what dlopen and dlclose do. The loader calls malloc after it maps a file, and frees the
 * file's name after it unmaps it, both under its own lock. A wrapper around dlopen is no option: it
 * would become the caller, whose RUNPATH decides where libraries are searched for.
 */
#pragma once

#include "preload/shim/base/arch.h"

/* For calls that come from the loader's code, while the session is connected. */
void ht_on_loader_alloc(ht_caller caller);
void ht_on_loader_free(const void *block);
/*
 * Call before a new library's constructors. Before glibc 2.35, if the program has a malloc of its
 * own, nothing else reveals the library.
 */
void ht_on_library_start(void);
