/*
 * Turns run-time addresses into a recording's `s`, `i` and `#module` records. The namer numbers the
 * strings, and the Nth address that it is given becomes `i` record N, so all that it appends must
 * reach the file, in order. It is for one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/symbols/elf/search.h"
#include "common/symbols/frames.h"
#include "common/symbols/lookup.h"
#include "common/symbols/perf_map.h"

struct ht_namer;

/* Borrows search, which must outlive *ret. */
struct ht_error *ht_namer_create(const struct ht_symbol_search *search, struct ht_namer **ret);
/* The same with a lookup of that search, which it borrows, and resets when it is destroyed. */
struct ht_error *ht_namer_create_with(const struct ht_symbol_search *search,
				      struct ht_lookup *lookup, struct ht_namer **ret);
void ht_namer_destroy(struct ht_namer *namer); /* NULL is allowed. */
/* What finds the names in modules, for its hints and settings. */
struct ht_lookup *ht_namer_lookup(const struct ht_namer *namer);

/* Numbers strings and addresses afresh. It keeps the modules, but does not write them again. */
void ht_namer_begin_file(struct ht_namer *namer, struct ht_text *out);

/*
 * Replaces every module that info overlaps. Takes over info->fd, even on error, and copies the
 * rest. It is cheap: the file is not read until an address in it needs a name.
 */
struct ht_error *ht_namer_add_module(struct ht_namer *namer, const struct ht_module_info *info,
				     struct ht_text *out);
void ht_namer_remove_module(struct ht_namer *namer, uint64_t start, struct ht_text *out);

/*
 * Appends exactly one `i` line, after any new strings that it uses. The address is already the
 * return address minus 1. Address 0 stands for the frame that marks a cut stack.
 */
struct ht_error *ht_namer_add_address(struct ht_namer *namer, uint64_t address,
				      struct ht_text *out);

/* From now on, names the addresses that lie in no module from that file. */
struct ht_error *ht_namer_use_perf_map(struct ht_namer *namer,
				       const struct ht_perf_map_source *source);
/* Appends `#late-name` lines for such addresses, since the JVM writes its map only as it exits. */
void ht_namer_add_late_names(struct ht_namer *namer, struct ht_text *out);

/* The steps of ht_namer_add_address(), for a caller that has `s` and `i` lines of its own. */

/* Valid until the next call on the namer. *module_path is NULL outside every module. */
const struct ht_named_frames *ht_namer_look_up(struct ht_namer *namer, uint64_t address,
					       const char **module_path);
/* Appends an `s` line if the text is new. Returns its number: 0 for no text, or no memory. */
uint32_t ht_namer_add_string(struct ht_namer *namer, const char *text, size_t length,
			     struct ht_text *out);
struct ht_error *ht_namer_add_frames(struct ht_namer *namer, uint64_t address, uint32_t module,
				     const struct ht_named_frames *frames, struct ht_text *out);
