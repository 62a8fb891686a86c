/*
 * A view of the target's address space: its mappings, and the few loaded modules that matter for
 * attaching. The target runs while the view is taken and afterwards, so the view goes out of date;
 * take a new one instead of keeping it for long.
 */
#pragma once

#include "common/proc/maps.h"
#include "preload/launcher/attach/remote_elf.h"
#include "preload/launcher/attach/remote_memory.h"
#include "preload/launcher/attach/target.h"

struct ht_address_space {
	pid_t tid;  /* The thread through whose /proc files it was read. */
	int memory; /* For ht_remote_read() and ht_remote_write(). */
	struct ht_maps maps;
	struct ht_remote_elf program;
	struct ht_remote_elf loader;
	struct ht_remote_elf libc;
	struct ht_remote_elf allocator; /* The first module, the shim aside, that defines malloc. */
	struct ht_remote_elf shim;	/* No module if the shim is not loaded. */
};

/*
 * A failure may be transient, as while the target is starting. Call ht_address_space_deinit() after
 * a failure too.
 */
struct ht_error *ht_address_space_init(struct ht_address_space *space,
				       const struct ht_target *target, pid_t tid);
void ht_address_space_deinit(struct ht_address_space *space);

/* Whether address lies in a mapping of the module's file. */
bool ht_address_is_in(const struct ht_address_space *space, struct ht_remote_elf module,
		      uintptr_t address);

/*
 * Finds `size` executable bytes that nothing uses, or returns 0. They are in the padding between
 * the end of the C library's, the loader's or the program's code and the end of that page.
 */
uintptr_t ht_find_code_padding(const struct ht_address_space *space, size_t size);
