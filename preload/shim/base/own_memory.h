/*
 * The mappings that the shim makes for itself. They are listed, so that a report can leave them out
 * of the program's memory. Nothing here takes a lock, so it may be called from anywhere.
 */
#pragma once

#include "preload/protocol/scan_request.h"
#include "preload/shim/base/system.h"

/* Set once the program may have called mlockall(MCL_FUTURE). Our new mappings then stay unlocked.
 */
extern _Atomic bool ht_own_memory_evades_locks HT_HIDDEN;

/* Readable and writable; a negative fd means anonymous. Both return NULL on failure. */
void *ht_map_at(void *address, size_t size, int flags, int fd);
void *ht_map(size_t size);
/*
 * Maps `size` bytes of the file behind a shared mapping, from that page on, and does not list them.
 * Returns their address, or minus the error number.
 */
long ht_map_again(void *shared, size_t size);
void ht_unmap(void *address, size_t size);

/*
 * Whether the page at address is the shim's own memory or code, which the program never
 * uses. It lowers *end to where the answer may change.
 */
bool ht_own_memory_holds(uintptr_t address, uintptr_t *end);

typedef void ht_own_memory_listener(uintptr_t start, size_t size);

/* Calls it for each listed mapping, including those made before a fork. */
void ht_own_memory_visit(ht_own_memory_listener *listener);
/* Has it called for each mapping from now on. */
void ht_own_memory_listen(ht_own_memory_listener *listener);
/* Lists a mapping that the C library or the loader made on our behalf. */
void ht_own_memory_add(uintptr_t start, size_t size);
/* Forgets those, once they have turned out to be the program's allocator's. */
void ht_own_memory_forget_added(void);
/* Gives the first few that were forgotten for that reason. */
void ht_own_memory_list_allocators(struct ht_address_span spans[static HT_MAX_EARLY_HEAPS]);
/* Lists more of the memory that is shared with the writer, and forgets all of that. */
void ht_own_memory_add_shared(uintptr_t start, size_t size);
void ht_own_memory_forget_shared(void);
/* Tells the listener of a mapping without listing it, because no child will inherit it. */
void ht_own_memory_report(uintptr_t start, size_t size);

/* Lists whatever gets mapped between these two calls. There must be no other thread. */
void ht_own_memory_watch_begin(void);
void ht_own_memory_watch_end(void);
