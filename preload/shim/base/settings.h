/* The user's settings, read once: the program may rewrite its environment later. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "preload/protocol/scan_request.h"
#include "preload/shim/base/system.h"

enum ht_unwind_mode {
	HT_UNWIND_FAST,
	HT_UNWIND_PLAIN,
	HT_UNWIND_VERIFY
};

struct ht_settings {
	bool quiet;
	bool follow;
	bool is_followed; /* As a child, this program is traced. */
	bool libc_only;	  /* Only the standard functions are traced, with no warning of others. */
	bool pages;	  /* Whether mappings are recorded. */
	bool may_patch;	  /* Whether the code of the program and its libraries may be rewritten. */
	bool starts_paused;
	int toggle_signal; /* 0 for none. */
	enum ht_unwind_mode unwind;
	enum ht_leaks_setting leaks;
	uint64_t sample_bytes;
	char **writer_environment;
};

extern struct ht_settings ht_settings HT_HIDDEN;

/* Returns NULL if the variable is unset or empty. getenv is no use: bash, for one, replaces it. */
const char *ht_find_variable(char *const *environment, const char *name);

/* Returns NULL, or what is wrong with a setting. `program` is the name without its directory. */
const char *ht_settings_read(char *const *environment, const char *program);
