/*
 * heaptrace -p: traces a process that is already running. ptrace is in use only for a moment at the
 * start, to load the shim and install its hooks, and again at the end, to remove them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "preload/launcher/base/checks.h"

struct ht_attach_options {
	pid_t pid;
	uint64_t duration_ms; /* 0 for no limit. */
	bool quiet;
	bool is_live;
	const struct ht_checks *checks;
};

/* Returns once the recording is complete and its summary is printed. *status is of the checks. */
struct ht_error *ht_attach(const struct ht_attach_options *options, int *status);
