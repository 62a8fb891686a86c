#include "analyzer/merge/run_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyzer/read/lines.h"
#include "common/format/decode.h"

/* Returns false once the header is over, or the text is no recording. */
static bool read_header_line(struct ht_decoder *decoder, struct ht_cursor line,
			     struct ht_run_file *file)
{
	enum ht_record_type type = ht_record_type_of(decoder, ht_cursor_word(&line));
	if (!decoder->format) {
		decoder->format = HT_FORMAT_VERSION;
		return type == HT_RECORD_VERSION;
	}
	if (type != HT_RECORD_PROCESS && type != HT_RECORD_RUN && type != HT_RECORD_CLOCK)
		return type != HT_RECORD_TIME && type != HT_RECORD_ALLOCATION;
	struct ht_record record;
	struct ht_error *error = ht_record_decode(decoder, type, &line, &record);
	if (error) {
		ht_error_destroy(error);
		return false;
	}
	if (type == HT_RECORD_PROCESS)
		file->pid = record.process.pid;
	else if (type == HT_RECORD_RUN)
		file->run_id = record.run_id;
	else
		file->clock_ns = (int64_t)record.clock_ns;
	return type != HT_RECORD_CLOCK;
}

/* Whatever is not a recording gets a run_id of 0. Returns false if the file cannot be opened. */
static bool read_header(const char *path, struct ht_run_file *ret)
{
	*ret = (struct ht_run_file){ 0 };
	struct stat status;
	if (stat(path, &status) != 0)
		return false;
	if (!S_ISREG(status.st_mode))
		return true;
	HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	struct ht_file_status progress = { 0 };
	struct ht_lines lines = { .source = ht_source_as_utf8(ht_source_from_fd(fd, &progress)) };
	struct ht_decoder decoder;
	ht_decoder_init(&decoder, false);
	struct ht_cursor line;
	struct ht_error *error;
	while (!(error = ht_lines_next(&lines, &line)) && line.at &&
	       read_header_line(&decoder, line, ret))
		continue;
	ht_error_destroy(error);
	ht_decoder_deinit(&decoder);
	lines.source->destroy(lines.source);
	ht_lines_deinit(&lines);
	return true;
}

/* A run's files have the extension of the first if that is .zst; any other gets a suffix. */
static bool may_be_relative(const char *name, const char *known)
{
	const char *extension = strrchr(known, '.');
	return !extension || strcmp(extension, ".zst") != 0 || strstr(name, extension);
}

static struct ht_error *add_relatives(struct ht_run_files *files, const char *path, uint64_t run_id)
{
	const char *name = ht_base_name(path);
	HT_AUTO_FREE char *prefix = strndup(path, (size_t)(name - path));
	ht_must(prefix);
	DIR *directory = opendir(*prefix ? prefix : ".");
	if (!directory)
		return ht_error_from_errno(
			errno, "--with-children: cannot list the directory of %s", path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (!may_be_relative(entry->d_name, name) || !strcmp(entry->d_name, name))
			continue;
		char *other;
		ht_must(asprintf(&other, "%s%s", prefix, entry->d_name) >= 0);
		struct ht_run_file file;
		if (read_header(other, &file) && file.run_id == run_id && file.clock_ns) {
			file.path = other;
			ht_push(files, file);
		} else {
			free(other);
		}
	}
	closedir(directory);
	return NULL;
}

static int by_start(const void *a, const void *b, void *named)
{
	const struct ht_run_file *left = a, *right = b;
	int order = ht_compare(left->clock_ns, right->clock_ns);
	order = order ? order : ht_compare(left->pid, right->pid);
	/* Of two copies, the one that the user named comes first, and is kept. */
	order = order ? order : ht_compare(left->path != named, right->path != named);
	return order ? order : strcmp(left->path, right->path);
}

static void drop_copies(struct ht_run_files *files)
{
	size_t kept = 0;
	ht_for_each (file, files) {
		const struct ht_run_file *last = kept ? &files->items[kept - 1] : NULL;
		if (last && last->clock_ns == file->clock_ns && last->pid == file->pid &&
		    last->run_id == file->run_id)
			free(file->path);
		else
			files->items[kept++] = *file;
	}
	files->count = kept;
}

struct ht_error *ht_run_files_add(struct ht_run_files *files, const char *path)
{
	struct ht_run_file file;
	if (!strcmp(path, "-"))
		return ht_error_create("--with-children looks in a recording's directory, so it "
				       "cannot read standard input; name the file");
	if (!read_header(path, &file))
		return ht_error_from_errno(errno, "cannot open %s", path);
	if (!file.run_id)
		return ht_error_create("%s does not name its run, so --with-children cannot find "
				       "the other processes; name their files, or record again "
				       "with this version of heaptrace",
				       path);
	ht_for_each (known, files)
		if (known->run_id == file.run_id)
			return NULL;
	file.path = ht_copy_string(path);
	ht_push(files, file);
	struct ht_error *error = add_relatives(files, path, file.run_id);
	ht_sort(files, by_start, file.path);
	drop_copies(files);
	return error;
}

void ht_run_files_deinit(struct ht_run_files *files)
{
	ht_for_each (file, files)
		free(file->path);
	free(files->items);
}
