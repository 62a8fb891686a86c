/*
 * The list of loaded ELF files, kept in step with the writer's. The writer has opened a module's
 * file before any address in it is sent, and has drained every such address before the module's
 * place can be reused.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/system.h"
#include "preload/shim/elf/segments.h"

/* The dynamic loader's own code. Empty until the first scan. */
extern struct ht_code ht_loader HT_HIDDEN;

static inline bool ht_is_in_loader(uintptr_t address)
{
	return ht_code_holds(&ht_loader, address);
}

/* It is called under ht_process.modules_lock, to drop whatever is cached about those addresses. */
typedef void ht_module_listener(const struct ht_code *code, bool loaded);
void ht_modules_listen(ht_module_listener *listener);
/* For the listener: false if ht_modules_find_code() was never asked for those addresses. */
bool ht_modules_was_unwound(const struct ht_code *code);

/* Adds the modules that have been loaded since the last scan. Takes the loader's lock. */
void ht_modules_scan(void);
/* Empties the list, which goes stale while no session is watching the loader. */
void ht_modules_forget_all(void);
/* Tells a new writer about the modules already known. Takes no lock of the loader's. */
void ht_modules_announce_all(void);

/* Drops the module whose name the loader is freeing, if the block is such a name. */
void ht_modules_drop_by_name(const void *block);

/* The next two keep the list current if the loader's calls to malloc and free do not reach us. */
void ht_modules_drop_unloaded(void);
/* Makes sure that the modules of these return addresses are known. */
void ht_modules_cover(const uintptr_t *addresses, size_t count);

/* Describes a module as the writer was told of it. Returns false if memory has run out. */
bool ht_modules_describe(const struct dl_phdr_info *info, struct ht_module_change *ret);

/* Call with ht_process.modules_lock held, which keeps the result valid. NULL outside any module. */
const struct ht_code *ht_modules_find_code(uintptr_t address);
