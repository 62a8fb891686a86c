/*
 * Other libraries, such as libfaketime and the sanitizers, replace functions of the C library that
 * the shim calls. They are not ready for calls made before their constructors or from inside
 * malloc.
 */
#pragma once

#include <stdlib.h>

#include "preload/shim/base/system.h"
#include "preload/shim/elf/image.h"

/*
 * Binds the shim's own imports straight to the C library. Call it before anything else. It reads
 * the symbol tables itself, since even dlsym and strcmp may be another library's.
 */
void ht_bypass_interposers(void);

/*
 * What a library's calls to realloc and free would reach: our hooks, or an allocator that comes
 * before them. The shim cannot import a name that it defines, since the compiler or the linker may
 * bind that to its own definition. So these stand in for two slots of its GOT.
 */
extern struct ht_own_slots {
	__typeof__(realloc) *realloc;
	__typeof__(free) *free;
} ht_own_slots HT_HIDDEN;

/* Fills them as the loader would. Call within the shim's scope. */
void ht_own_slots_bind(void);
void ht_own_slots_visit(void (*visit)(struct ht_bound_slot slot, void *argument), void *argument);
