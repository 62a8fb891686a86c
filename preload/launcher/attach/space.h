/*
 * The target's address space. Symbols come from its memory, because the files may have been
 * replaced or be in another mount namespace.
 */
#pragma once

#include <stdint.h>

#include "preload/launcher/attach/target.h"

struct ht_range {
	uintptr_t start;
	uintptr_t end;
};

static inline bool ht_range_holds(struct ht_range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

struct ht_mapping {
	struct ht_range range;
	uint64_t inode;
	bool is_main_stack;
};

/* A module that the loader lists. All is zero if there is no such module. */
struct ht_library {
	uintptr_t bias;
	uintptr_t dynamic;
};

struct ht_space {
	pid_t tid;  /* The thread through which it was read. */
	int memory; /* Reads and writes fail once the process has called exec. */
	HT_ARRAY(struct ht_mapping) mappings;
	struct ht_library program;
	struct ht_library loader;
	struct ht_library libc;
	struct ht_library allocator; /* Whichever defines malloc first. */
	struct ht_library shim;
};

/* The process runs meanwhile, so a failure may pass. Call ht_space_deinit() even then. */
struct ht_error *ht_space_init(struct ht_space *space, const struct ht_target *target, pid_t tid);
void ht_space_deinit(struct ht_space *space);

bool ht_space_read(const struct ht_space *space, uintptr_t address, void *bytes, size_t size);
bool ht_space_write(const struct ht_space *space, uintptr_t address, const void *bytes,
		    size_t size);

const struct ht_mapping *ht_space_mapping(const struct ht_space *space, uintptr_t address);
bool ht_space_is_in(const struct ht_space *space, struct ht_library library, uintptr_t address);
/* Empty, at 0, if the library does not define it. */
struct ht_range ht_space_symbol(const struct ht_space *space, struct ht_library library,
				const char *name);
/* Where `size` unused bytes end the last page of the C library's or the loader's code, or 0. */
uintptr_t ht_space_spare_code(const struct ht_space *space, size_t size);
