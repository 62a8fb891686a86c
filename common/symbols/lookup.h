/*
 * Finds the frames at an address by asking a naming process (worker.h), which it starts when first
 * needed. If that process fails, another takes its place, and reads less of the module that was to
 * blame. So a lookup always has a result, which at worst is an offset. It is for one thread at a
 * time.
 */
#pragma once

#include "common/symbols/worker.h"

struct ht_lookup;

/* An address, with a hash of the module that is loaded there. */
struct ht_loan_question {
	uint64_t address;
	uint64_t module_hash;
};

/*
 * A forked process has its parent's modules, so its lookup can borrow names from the parent's, and
 * needs a naming process only for the modules that it has loaded itself.
 */
struct ht_name_lender {
	/* Gets what ht_lookup_lend() replies. Returns false if the lender cannot be reached. */
	bool (*ask)(struct ht_name_lender *lender, const struct ht_loan_question *questions,
		    size_t count, struct ht_text *reply);
};

/* Borrows search. Returns NULL when memory runs out. */
struct ht_lookup *ht_lookup_create(const struct ht_symbol_search *search);
void ht_lookup_destroy(struct ht_lookup *lookup); /* NULL is allowed. */

/* Replaces the modules that info overlaps, and takes over info->fd. False when memory runs out. */
bool ht_lookup_add_module(struct ht_lookup *lookup, const struct ht_module_info *info);
/* Returns whether a module started there. */
bool ht_lookup_remove_module(struct ht_lookup *lookup, uint64_t start);
/* Makes it as new, for another process. Only the naming process stays, with what it has read. */
void ht_lookup_reset(struct ht_lookup *lookup);

/*
 * Announces an address that will be looked up, after those announced before it. They are then asked
 * for together, which saves two context switches for each. It is only a hint, which a change of
 * modules cancels, as does the lookup of an address that was not announced.
 */
void ht_lookup_expect(struct ht_lookup *lookup, uint64_t address);
bool ht_lookup_is_expecting(const struct ht_lookup *lookup);

/*
 * Fills the empty `out` and returns the module's path, or returns NULL outside every module. The
 * names last until the next call of any of these functions.
 */
const char *ht_lookup_frames(struct ht_lookup *lookup, uint64_t address,
			     struct ht_named_frames *out);

/* Borrows the lender, which is asked first from now on. It may be NULL. */
void ht_lookup_set_lender(struct ht_lookup *lookup, struct ht_name_lender *lender);
/* Appends the answers to the first questions, up to one whose module it cannot read in full. */
void ht_lookup_lend(struct ht_lookup *lookup, const struct ht_loan_question *questions,
		    size_t count, struct ht_text *reply);

/* While this is set, addresses are in data, and are answered as by ht_object_variable(). */
void ht_lookup_seek_variables(struct ht_lookup *lookup, bool seeks_variables);

/* The next message about names that were lost, or NULL. It lasts until the next lookup. */
const char *ht_lookup_next_warning(struct ht_lookup *lookup);

/* Files are opened and read with these rights from now on, or with our own if they are NULL. */
bool ht_lookup_set_rights(struct ht_lookup *lookup, const struct ht_rights *rights);
/* Starts the naming process now, and not at the first lookup. */
void ht_lookup_prepare(struct ht_lookup *lookup);
/* Ends the naming process. A later lookup would start another. */
void ht_lookup_rest(struct ht_lookup *lookup);
struct ht_worker_usage ht_lookup_usage(const struct ht_lookup *lookup);
