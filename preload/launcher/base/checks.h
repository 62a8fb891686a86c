/* The launcher's --fail-if. The analyzer does the work, on the recordings of the run. */
#pragma once

#include "preload/launcher/base/recordings.h"

/* The analyzer's options for the checks, as words. With none, both functions return 0. */
struct ht_checks {
	char **items;
	size_t count;
	size_t capacity;
};

/* Before the run: returns 0 if the options are valid, and else the status to exit with. */
int ht_checks_try(const struct ht_checks *checks);
/* After it: returns 0 if the checks pass, 3 if one fails, and 1 if they cannot be made. */
int ht_checks_run(const struct ht_checks *checks, const struct ht_recordings *recordings);
