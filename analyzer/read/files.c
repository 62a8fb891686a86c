#include "analyzer/read/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/format/file_state.h"
#include "common/format/format.h"

static struct ht_error *cannot_open(const char *path)
{
	if (errno == ENOENT && !strcmp(path, HT_DEFAULT_RECORDING))
		return ht_error_create(
			"cannot open %s: there is none here; record one with `heaptrace PROGRAM`, "
			"or name a file, or - for standard input",
			path);
	return ht_error_from_errno(errno, "cannot open %s", path);
}

struct ht_error *ht_recording_file_open(const struct ht_recording_file *file, int *ret)
{
	if (file->fd >= 0)
		lseek(file->fd, 0, SEEK_SET);
	*ret = file->fd >= 0		  ? dup(file->fd)
	       : !strcmp(file->path, "-") ? dup(STDIN_FILENO)
					  : open(file->path, O_RDONLY | O_CLOEXEC);
	return *ret < 0 ? cannot_open(file->path) : NULL;
}

/* Only a regular file is opened, since a pipe can be read only once. */
static bool inspect(const char *path, struct ht_recording_file *ret)
{
	*ret = (struct ht_recording_file){ .fd = -1 };
	struct stat status = { 0 };
	if (strcmp(path, "-") != 0 && stat(path, &status) != 0)
		return false;
	if ((ret->is_regular = S_ISREG(status.st_mode))) {
		HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (fd < 0)
			return false;
		bool is_current = ht_file_state_get(fd) != HT_FILE_AT_REST;
		ret->header = ht_read_header(fd);
		ret->fd = is_current && ret->header.part ? dup(fd) : -1;
	}
	ret->size = status.st_size;
	ret->path = ht_copy_string(path);
	return true;
}

static void drop(struct ht_recording_file *file)
{
	ht_close_at(&file->fd);
	free(file->path);
}

static bool is_same_recording(const struct ht_file_header *a, const struct ht_file_header *b)
{
	return a->run_id == b->run_id && a->pid == b->pid && a->clock_ns == b->clock_ns;
}

/* Takes over the file. Of two copies it keeps the one that the user named, or else the larger. */
static void add_part(struct ht_recording_files *files, struct ht_recording_file file)
{
	size_t at =
		ht_partition_point(files->count, i, files->items[i].header.part < file.header.part);
	if (at < files->count && files->items[at].header.part == file.header.part) {
		struct ht_recording_file known = files->items[at];
		bool is_better = known.is_found && file.size > known.size;
		files->items[at] = is_better ? file : known;
		files->items[at].is_named = known.is_named || file.is_named;
		drop(is_better ? &known : &file);
		return;
	}
	ht_push(files, file);
	memmove(files->items + at + 1, files->items + at, (files->count - 1 - at) * sizeof(file));
	files->items[at] = file;
}

static void add_file(struct ht_recording_list *list, struct ht_recording_file file, bool may_join)
{
	for (size_t i = list->count; may_join && i--;) {
		if (is_same_recording(&list->items[i].items->header, &file.header)) {
			add_part(&list->items[i], file);
			return;
		}
	}
	ht_push(list, (struct ht_recording_files){ 0 });
	add_part(ht_last(list), file);
}

struct ht_error *ht_recording_list_add(struct ht_recording_list *list, const char *path)
{
	struct ht_recording_file file;
	if (!inspect(path, &file))
		return cannot_open(path);
	file.is_named = true;
	add_file(list, file, file.header.part != 0);
	return NULL;
}

/* A run's files have the extension of the first if that is .zst; any other gets a suffix. */
static bool may_be_relative(const char *name, const char *known)
{
	const char *extension = strrchr(known, '.');
	return !extension || strcmp(extension, ".zst") != 0 || strstr(name, extension);
}

/* Lists the other files of the same run in the file's directory. */
static struct ht_error *find_relatives(const struct ht_recording_file *known,
				       struct ht_recording_files *ret)
{
	const char *name = ht_base_name(known->path);
	HT_AUTO_FREE char *prefix = strndup(known->path, (size_t)(name - known->path));
	ht_must(prefix);
	DIR *directory = opendir(*prefix ? prefix : ".");
	if (!directory)
		return ht_error_from_errno(errno, "cannot list the directory of %s", known->path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		/* A hidden file is one that a writer has not put in place. */
		if (!may_be_relative(entry->d_name, name) || !strcmp(entry->d_name, name) ||
		    (*entry->d_name == '.' && *name != '.'))
			continue;
		HT_AUTO_FREE char *path = NULL;
		ht_must(asprintf(&path, "%s%s", prefix, entry->d_name) >= 0);
		struct ht_recording_file file;
		bool is_open = inspect(path, &file);
		file.is_found = true;
		if (is_open && file.header.run_id == known->header.run_id && file.header.clock_ns)
			ht_push(ret, file);
		else
			drop(&file);
	}
	closedir(directory);
	return NULL;
}

struct ht_error *ht_find_other_parts(struct ht_recording_files *files, bool as_named)
{
	struct ht_recording_files found = { 0 };
	struct ht_error *error =
		files->items->header.part ? find_relatives(ht_last(files), &found) : NULL;
	ht_for_each (file, &found) {
		file->is_named = as_named;
		if (is_same_recording(&file->header, &files->items->header))
			add_part(files, *file);
		else
			drop(file);
	}
	free(found.items);
	return error;
}

static int by_start(const void *a, const void *b, void *context)
{
	(void)context;
	const struct ht_file_header *left = &((const struct ht_recording_files *)a)->items->header;
	const struct ht_file_header *right = &((const struct ht_recording_files *)b)->items->header;
	int order = ht_compare(left->clock_ns, right->clock_ns);
	return order ? order : ht_compare(left->pid, right->pid);
}

static int by_path(const void *a, const void *b, void *context)
{
	(void)context;
	return strcmp(((const struct ht_recording_file *)a)->path,
		      ((const struct ht_recording_file *)b)->path);
}

struct ht_error *ht_recording_list_add_run(struct ht_recording_list *list, const char *path)
{
	struct ht_recording_file file;
	if (!strcmp(path, "-"))
		return ht_error_create("--with-children looks in a recording's directory, so it "
				       "cannot read standard input; name the file");
	if (!inspect(path, &file))
		return ht_error_from_errno(errno, "cannot open %s", path);
	bool is_known = false;
	ht_for_each (known, list)
		is_known |= known->items->header.run_id == file.header.run_id;
	if (is_known || !file.header.run_id) {
		drop(&file);
		return is_known ? NULL
				: ht_error_create(
					  "%s does not name its run, so --with-children cannot "
					  "find the other processes; name their files, or "
					  "record again with this version of heaptrace",
					  path);
	}
	struct ht_recording_files found = { 0 };
	struct ht_error *error = find_relatives(&file, &found);
	ht_sort(&found, by_path, NULL);
	file.is_named = true;
	add_file(list, file, true);
	ht_for_each (relative, &found) {
		relative->is_named = true;
		add_file(list, *relative, true);
	}
	free(found.items);
	ht_sort(list, by_start, NULL);
	return error;
}

void ht_recording_list_deinit(struct ht_recording_list *list)
{
	ht_for_each (files, list) {
		ht_for_each (file, files)
			drop(file);
		free(files->items);
	}
	free(list->items);
}
