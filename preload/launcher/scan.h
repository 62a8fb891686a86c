/* `heaptrace --scan PID`: asks the writer of a traced process for a scan for leaks. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

/* Returns once the scan is in the recording, and prints its totals unless `quiet`. */
struct ht_error *ht_scan_process(pid_t pid, bool quiet);
