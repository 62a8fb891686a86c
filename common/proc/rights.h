/* What decides which files a process may open, and how to act with another process's share of it.
 */
#pragma once

#include "common/proc/status.h"

/* Zero-initialize it. */
struct ht_rights {
	uid_t user; /* These two are the ids for file access, which follow the effective ones. */
	gid_t group;
	struct ht_group_ids groups;
	uint64_t capabilities; /* The effective ones. */
};

/* These return false on failure, and then leave *ret as it was. */
bool ht_rights_read_own(struct ht_rights *ret);
/* proc_fd is a directory in /proc. Capabilities in another user namespace count for nothing. */
bool ht_rights_read(int proc_fd, struct ht_rights *ret);
bool ht_rights_copy(const struct ht_rights *rights, struct ht_rights *ret);

void ht_rights_deinit(struct ht_rights *rights);
bool ht_rights_equal(const struct ht_rights *a, const struct ht_rights *b);

/*
 * Makes the calling thread alone open files with these rights, until it calls this again with its
 * own. After a failure it may have a mixture of both.
 */
bool ht_rights_borrow(const struct ht_rights *rights);
/*
 * Takes them on for good, in a process with one thread. Of their capabilities it keeps only those
 * for reading files.
 */
bool ht_rights_assume(const struct ht_rights *rights);
