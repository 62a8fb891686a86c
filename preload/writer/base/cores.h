/* How many cores there are to share with the program, whose limits the writer has inherited. */
#pragma once

/* Those on which it may run. */
unsigned ht_usable_cores(void);

/*
 * How many it may keep busy, by the quotas of its cgroup (version 2) and those above; UINT_MAX if
 * there is none. `membership` is /proc/self/cgroup, and `root` is /sys/fs/cgroup.
 */
unsigned ht_core_quota(const char *membership, const char *root);
