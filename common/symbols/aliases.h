/*
 * The names that LeakSanitizer could show for an address, besides those of its frames. Suppressions
 * are copied from its reports, so they must match these too.
 */
#pragma once

#include "common/base/index_map.h"
#include "common/symbols/elf/symtab.h"
#include "common/symbols/frames.h"

/* Every symbol of the function at address. Different symbolizers prefer different ones. */
void ht_add_symbol_aliases(const struct ht_symtab *table, uint64_t address,
			   struct ht_named_frames *out);

/* The slots through which a file calls allocation functions. Zero-initialise it. */
struct ht_allocation_slots {
	bool is_loaded;
	struct ht_index_map functions; /* From a slot's address to its function's number. */
};

/*
 * The allocation function that is called at address, if the code tells. The shim does not record
 * which one it was, but LeakSanitizer has it as the innermost frame.
 */
void ht_add_callee_alias(struct ht_allocation_slots *slots, const struct ht_elf_file *binary,
			 const struct ht_symtab *table, uint64_t address,
			 struct ht_named_frames *out);
