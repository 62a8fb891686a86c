/*
 * One build of a program or library, wherever it is loaded. Its files are read when an address in
 * it first needs a name, which comes from DWARF, else a symbol table, else the function's offset.
 */
#pragma once

#include "common/symbols/elf/search.h"
#include "common/symbols/frames.h"

struct ht_object;

/* Takes over info->fd, borrows search and copies the rest. Returns NULL when memory runs out. */
struct ht_object *ht_object_create(const struct ht_symbol_search *search,
				   const struct ht_module_info *info);
void ht_object_destroy(struct ht_object *object); /* NULL is allowed. */

/* Whether info describes the same build, and the object has read its file, which is unchanged. */
bool ht_object_is_reusable_for(const struct ht_object *object, const struct ht_module_info *info);

/* Fills the empty `out` with at least one frame, memory permitting. The address is link-time. */
void ht_object_frames(struct ht_object *object, uint64_t address, struct ht_named_frames *out);
/* The same for an address in its data: one frame, with the variable's name for a function. */
void ht_object_variable(struct ht_object *object, uint64_t address, struct ht_named_frames *out);
