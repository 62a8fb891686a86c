/*
 * The loaded ELF files. The writer has heard of a module, and opened its file, before any address
 * in it is sent; it has drained every such address before the module's place can be reused.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/protocol/protocol.h"

struct ht_code {
	uintptr_t start;
	uintptr_t end;
	const void *eh_frame_hdr;
};

/* Empty until a session has started. */
extern struct ht_code ht_loader __attribute__((visibility("hidden")));

static inline bool ht_is_in_loader(uintptr_t address)
{
	return address - ht_loader.start < ht_loader.end - ht_loader.start;
}

/* Takes the loader's lock. */
void ht_modules_scan(void);
/* For a session that follows a time in which nobody watched the loader. */
void ht_modules_forget_all(void);
/* Tells a new writer about the modules already known. Takes no lock of the loader's. */
void ht_modules_announce_all(void);

/*
 * The loader allocates after it maps a file and frees the file's name after it unmaps it, both
 * under its own lock. That catches every load and unload without wrapping dlopen.
 */
void ht_modules_on_loader_alloc(void);
void ht_modules_on_loader_free(const void *block);
/* For programs whose loader uses a malloc that is not ours. */
void ht_modules_drop_unloaded(void);

/* Makes sure that the modules of these return addresses are known. */
void ht_modules_cover(const uintptr_t *addresses, size_t count);
/* Call with ht_process.lock held, which keeps the result valid. NULL outside every module. */
const struct ht_code *ht_modules_find_code(uintptr_t address);
