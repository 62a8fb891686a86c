#include "preload/writer/output/part_files.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/seccomp_probe.h"
#include "preload/writer/output/file_names.h"

static bool is_at(const struct stat *file, const char *path)
{
	struct stat found;
	return lstat(path, &found) == 0 && found.st_dev == file->st_dev &&
	       found.st_ino == file->st_ino && found.st_size == file->st_size &&
	       memcmp(&found.st_mtim, &file->st_mtim, sizeof(found.st_mtim)) == 0;
}

static bool try_link(void)
{
	return link("", "") != 0;
}

/* With a link, the recording's name is never missing. Not every file system has links. */
static bool give_numbered_name(struct ht_part_files *files)
{
	const char *current = files->destination->path;
	if (!files->last_name_number) {
		files->last_name_number = ht_highest_part_name(current);
		files->may_link = ht_seccomp_allows(try_link);
	}
	for (char path[PATH_MAX]; ht_name_part(path, current, ++files->last_name_number);) {
		if ((files->may_link && link(current, path) == 0) ||
		    ht_move_to_vacant(current, path))
			return true;
		if (errno != EEXIST)
			break;
	}
	return false;
}

static void delete_oldest(struct ht_part_files *files)
{
	struct ht_finished_part *oldest = files->kept.items;
	char path[PATH_MAX];
	if (ht_name_part(path, files->destination->path, oldest->name_number) &&
	    is_at(&oldest->status, path))
		unlink(path);
	memmove(oldest, oldest + 1, --files->kept.count * sizeof(*oldest));
}

void ht_part_files_make_room(struct ht_part_files *files)
{
	if (files->kept.count && files->kept.count == files->most_kept)
		delete_oldest(files);
}

struct ht_error *ht_part_files_advance(struct ht_part_files *files, int finished_fd)
{
	struct ht_destination *destination = files->destination;
	struct ht_finished_part finished = { 0 };
	/* A part that someone has moved or removed is no longer ours. */
	bool is_in_place = fstat(finished_fd, &finished.status) == 0 &&
			   is_at(&finished.status, destination->path);
	if (is_in_place ? !give_numbered_name(files) ||
				  rename(destination->temporary, destination->path) != 0
			: !ht_move_to_vacant(destination->temporary, destination->path))
		return ht_error_create("cannot begin the next part of %.300s: %s (it needs a "
				       "directory with room, in which the program may write)",
				       destination->path, strerror(errno));
	*destination->temporary = '\0';

	finished.name_number = files->last_name_number;
	if (is_in_place && files->most_kept != UINT64_MAX && !ht_array_push(&files->kept, finished))
		return &ht_no_memory;
	if (files->kept.count > files->most_kept)
		delete_oldest(files);
	return NULL;
}
