/* Which file a module was loaded from, and in what state, so that a later change can be noticed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* If only is_known is set, the module's file is gone, and no file matches. */
struct ht_file_version {
	bool is_known;
	/* Its last change was so long ago that another could not get the same coarse timestamp. */
	bool is_settled;
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	struct timespec modified;
	struct timespec changed; /* Renaming or removing the file alters this too. */
};

struct ht_file_version ht_file_version_of(const struct stat *status);
/* Whether it is the same file, and seems not to have been written to. True if nothing is known. */
bool ht_file_version_matches(const struct ht_file_version *version, const struct stat *status);
/* Whether it is certain that the file was left alone between the two. */
bool ht_file_version_is_untouched(const struct ht_file_version *earlier,
				  const struct ht_file_version *later);
