/* Downloads from the servers in DEBUGINFOD_URLS, through elfutils' client and its cache. */
#pragma once

#include "common/base/error.h"
#include "common/symbols/elf/elf_file.h"

enum ht_debuginfod_kind {
	HT_DEBUGINFOD_EXECUTABLE,
	HT_DEBUGINFOD_DEBUG_FILE,
};

/* Returns an error if no server is named or the client library is missing. */
struct ht_error *ht_debuginfod_check(void);

/* The path of the cached file, for the caller to free, or NULL. */
char *ht_debuginfod_fetch(struct ht_bytes build_id, enum ht_debuginfod_kind kind);
