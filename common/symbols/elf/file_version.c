#include "common/symbols/elf/file_version.h"

#include <time.h>

enum {
	COARSEST_TIMESTAMP_S = 2
};

struct ht_file_version ht_file_version_of(const struct stat *status)
{
	return (struct ht_file_version){
		.is_known = true,
		.is_settled = time(NULL) - status->st_ctim.tv_sec > COARSEST_TIMESTAMP_S,
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = (uint64_t)status->st_size,
		.modified = status->st_mtim,
		.changed = status->st_ctim,
	};
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool ht_file_version_matches(const struct ht_file_version *version, const struct stat *status)
{
	return !version->is_known ||
	       (version->device == status->st_dev && version->inode == status->st_ino &&
		version->size == (uint64_t)status->st_size &&
		is_same_time(version->modified, status->st_mtim));
}

bool ht_file_version_is_untouched(const struct ht_file_version *earlier,
				  const struct ht_file_version *later)
{
	return earlier->is_settled && earlier->device == later->device &&
	       earlier->inode == later->inode && is_same_time(earlier->changed, later->changed);
}
