/* The inputs to finding a module's files: what is known of the module, and where to look. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/symbols/elf/file_version.h"

/* If zeroed, only the system's own directories are searched. The lists end with NULL. */
struct ht_symbol_search {
	const char *sysroot;
	const char *const *debug_paths;
	const char *const *extra_paths;
	bool use_debuginfod;
	bool skips_dwarf;
	bool offsets_only;  /* Read no symbols or debug information at all. */
	bool keeps_objects; /* Keep what was read of many unloaded modules, for later processes. */
};

struct ht_module_info {
	const char *path;
	int fd; /* The file, if it is already open, or -1 to look for it by path. */
	uint64_t
		bias; /* A run-time address minus the link-time address that the file has for it. */
	uint64_t start; /* This and end are run-time addresses. */
	uint64_t end;
	const uint8_t *build_id;
	size_t build_id_size; /* 0 if the module has none. */
	/* The sum of its loadable segments' sizes, or 0. It stands in for a missing build id. */
	uint64_t load_size;
	struct ht_file_version version; /* Of the file, when the module was loaded. */
};
