/*
 * Names generated code from a perf map: the text file /tmp/perf-PID.map, to which node, the JVM and
 * Python can add a line `START SIZE NAME` for each piece of code that they generate.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "common/symbols/frames.h"

/* Anybody can write to /tmp, and process ids come round again, so the file must fit its process. */
struct ht_perf_map_source {
	char path[64];
	uid_t owner;
	time_t started; /* A file that was last changed before this is another process's. */
};

struct ht_perf_map;

/* Returns NULL when memory runs out. The file need not exist yet. */
struct ht_perf_map *ht_perf_map_create(const struct ht_perf_map_source *source);
void ht_perf_map_destroy(struct ht_perf_map *map); /* NULL is allowed. */

/* Reads the lines that are new since the last call. Later lines replace those that they overlap. */
void ht_perf_map_refresh(struct ht_perf_map *map);
/* The frame's strings are valid until the next call on the map. */
bool ht_perf_map_find(struct ht_perf_map *map, uint64_t address, struct ht_named_frame *ret);
