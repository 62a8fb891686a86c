/*
 * Turns run-time addresses into a recording's `s`, `i` and `#module` lines. The namer owns the
 * numbering of strings; the Nth address that it is given becomes `i` record N. One thread at a
 * time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/symbols/frames.h"

/* Zero means the system's own directories and no network. The lists end with NULL. */
struct ht_symbol_search {
	const char *sysroot;
	const char *const *debug_paths;
	const char *const *extra_paths;
	bool use_debuginfod;
	bool offsets_only; /* Read no symbols or debug information at all. */
};

struct ht_module_info {
	const char *path;
	int fd; /* The file, if it is already open, or -1 to look for it by path. */
	uint64_t bias;
	uint64_t start;
	uint64_t end;
	const uint8_t *build_id;
	size_t build_id_size; /* 0 if the module has none. */
	/* The sum of its loadable segments' sizes, or 0. It stands in for a missing build id. */
	uint64_t load_size;
};

struct ht_namer;

/* Borrows search, which must outlive *ret. */
struct ht_error *ht_namer_create(const struct ht_symbol_search *search, struct ht_namer **ret);
void ht_namer_destroy(struct ht_namer *namer); /* NULL is allowed. */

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

/* The steps of ht_namer_add_address(), for a caller that has `s` and `i` lines of its own. */

/* Valid until the next call on the namer. *module_path is NULL outside every module. */
const struct ht_named_frames *ht_namer_look_up(struct ht_namer *namer, uint64_t address,
					       const char **module_path);
/* Appends an `s` line if the text is new. Returns its number: 0 for no text, or no memory. */
uint32_t ht_namer_add_string(struct ht_namer *namer, const char *text, size_t length,
			     struct ht_text *out);
struct ht_error *ht_namer_add_frames(struct ht_namer *namer, uint64_t address, uint32_t module,
				     const struct ht_named_frames *frames, struct ht_text *out);
