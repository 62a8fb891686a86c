/* Parses /proc/PID/stat and statm. Nothing here allocates. */
#pragma once

#include <stdint.h>

#include "common/proc/file.h"

/* The state's letter in a stat file, as ps shows it; 'X' (dead) if the file cannot be read. */
char ht_proc_stat_state(int directory, const char *path);

/* When the process began, in clock ticks since the boot; 0 if the file cannot be read. */
uint64_t ht_proc_stat_start_ticks(int directory, const char *path);

/* All in pages. */
struct ht_proc_statm {
	uint64_t resident;
	uint64_t shared; /* The part of `resident` that belongs to files or shared memory. */
	uint64_t data;	 /* Mapped privately for writing, stack included, resident or not. */
};

/* Reads an open statm file from its beginning, so it can be polled. All is 0 on failure. */
struct ht_proc_statm ht_proc_statm_read(int fd);
