/* The launcher's command line. One table drives both the parser and --help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "preload/launcher/base/checks.h"

enum {
	HT_EXIT_USAGE = 2
};

enum ht_action {
	HT_ACTION_TRACE,
	HT_ACTION_ATTACH,
	HT_ACTION_SCAN,
	HT_ACTION_ANALYZE,
	HT_ACTION_INTERPRET,
};

struct ht_launcher_options {
	enum ht_action action;
	char **operands; /* The program or the analyzer's arguments; ends with NULL. */
	bool quiet;
	bool is_live;
	pid_t pid;
	uint64_t duration_ms; /* 0 for no limit. */
	struct ht_checks checks;
	bool has_fail_if;
};

/*
 * Options that are settings of the shim go straight into the environment.
 * Exits after --help, --version or a usage error.
 */
struct ht_launcher_options ht_launcher_options_parse(int argc, char **argv);
