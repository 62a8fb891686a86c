/* The limits that the writer has inherited from the program, and mostly shares with it. */
#pragma once

#include <stdint.h>

/* The cores on which it may run. */
unsigned ht_usable_cores(void);

/* UINT64_MAX stands for no limit. */
struct ht_shared_limits {
	uint64_t cores; /* How many it may keep busy. */
	uint64_t tasks;
	uint64_t address_bytes;
};

/* Those of the process, and of its cgroup (version 2). */
struct ht_shared_limits ht_shared_limits(void);

/*
 * Lowers the limits to those of a cgroup and all above it. `membership` is /proc/self/cgroup, and
 * `root` is /sys/fs/cgroup.
 */
void ht_apply_cgroup_limits(struct ht_shared_limits *limits, const char *membership,
			    const char *root);
