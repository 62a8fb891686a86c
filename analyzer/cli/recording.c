#include "analyzer/cli/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#include "analyzer/base/progress.h"
#include "analyzer/replay/load.h"
#include "analyzer/report/format.h"
#include "common/format/file_state.h"

enum {
	OUTPUT_BYTES = 128 << 10
};

struct recording_saver {
	struct ht_text_sink sink;
	const char *name; /* For messages. */
	char *final_path;
	char *temporary_path; /* NULL when writing straight to a pipe or a device. */
	bool replaces_input;
	int fd;
	int write_errno;
	ZSTD_CCtx *zstd;
	struct ht_text open_line; /* Held back, in case the input is cut in its middle. */
};

static const char *volatile path_to_discard;

static void discard_and_die(int signal_number)
{
	if (path_to_discard)
		unlink(path_to_discard);
	raise(signal_number);
}

static void discard_if_interrupted(const char *path)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGXFSZ };
	struct sigaction action = { .sa_handler = discard_and_die, .sa_flags = SA_RESETHAND };
	path_to_discard = path;
	for (size_t i = 0; i < HT_COUNT(signals); i++) {
		struct sigaction old;
		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(signals[i], &action, NULL);
	}
}

static void write_fully(struct recording_saver *saver, const char *bytes, size_t length)
{
	while (length && !saver->write_errno) {
		ssize_t written = TEMP_FAILURE_RETRY(write(saver->fd, bytes, length));
		if (written < 0) {
			saver->write_errno = errno;
			return;
		}
		bytes += written;
		length -= (size_t)written;
	}
}

static void compress(struct recording_saver *saver, const char *bytes, size_t length,
		     ZSTD_EndDirective how)
{
	char packed[OUTPUT_BYTES];
	ZSTD_inBuffer in = { bytes, length, 0 };
	for (size_t unflushed = 1; how == ZSTD_e_end ? unflushed : in.pos < in.size;) {
		ZSTD_outBuffer out = { packed, sizeof(packed), 0 };
		unflushed = ZSTD_compressStream2(saver->zstd, &out, &in, how);
		ht_must(!ZSTD_isError(unflushed));
		write_fully(saver, packed, out.pos);
	}
}

static struct ht_error *take_text(struct ht_text_sink *sink, const char *bytes, size_t length)
{
	struct recording_saver *saver = (struct recording_saver *)sink;
	const char *newline = memrchr(bytes, '\n', length);
	size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
	if (whole) {
		compress(saver, saver->open_line.bytes, saver->open_line.length, ZSTD_e_continue);
		compress(saver, bytes, whole, ZSTD_e_continue);
		saver->open_line.length = 0;
	}
	ht_text_append(&saver->open_line, bytes + whole, length - whole);
	ht_must(!saver->open_line.failed);
	return saver->write_errno ? ht_error_create("stopped") : NULL;
}

static bool is_being_recorded(const char *path)
{
	HT_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && ht_file_state_wait(fd, 0) != HT_FILE_AT_REST;
}

static bool is_the_file(const char *path, const struct stat *file)
{
	struct stat other;
	return (strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) == 0 &&
	       other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static struct ht_error *open_destination(struct recording_saver *saver, const char *path,
					 const char *destination)
{
	struct stat existing;
	bool exists = destination && stat(destination, &existing) == 0;
	if (!destination) {
		saver->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (exists && !S_ISREG(existing.st_mode)) {
		saver->fd = open(destination, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else if (exists && is_being_recorded(destination)) {
		return ht_error_create("%s is still being recorded; choose another name",
				       destination);
	} else {
		saver->replaces_input = exists && is_the_file(path, &existing);
		char *link_target = realpath(destination, NULL);
		saver->final_path = link_target ? link_target : ht_copy_string(destination);
		char *pattern;
		ht_must(asprintf(&pattern, "%s.XXXXXX", saver->final_path) >= 0);
		/* Its mode is 0600: command lines and paths are not for everyone. */
		saver->fd = mkostemp(pattern, O_CLOEXEC);
		if (saver->fd >= 0)
			discard_if_interrupted(saver->temporary_path = pattern);
		else
			free(pattern);
	}
	return saver->fd < 0 ? ht_error_from_errno(errno, "cannot write %s", saver->name) : NULL;
}

static struct ht_error *commit(struct recording_saver *saver, bool is_complete)
{
	if (!is_complete && saver->replaces_input)
		return ht_error_create(
			"%s is cut short or damaged, and a copy would lose the rest; "
			"choose another name for the output",
			saver->name);
	/* A complete recording's closing line may lack only its newline. */
	if (is_complete && saver->open_line.length)
		ht_error_destroy(take_text(&saver->sink, "\n", 1));
	compress(saver, NULL, 0, ZSTD_e_end);
	if (!saver->write_errno && saver->temporary_path &&
	    (fsync(saver->fd) != 0 || rename(saver->temporary_path, saver->final_path) != 0))
		saver->write_errno = errno;
	return NULL;
}

struct ht_error *ht_save_recording(const char *path, const char *destination,
				   const struct ht_query *query, struct ht_profile *ret)
{
	struct recording_saver saver = { .sink.take = take_text,
					 .name = destination ? destination : "standard output",
					 .fd = -1,
					 .zstd = ZSTD_createCCtx() };
	ht_must(saver.zstd);
	ZSTD_CCtx_setParameter(saver.zstd, ZSTD_c_checksumFlag, 1);
	struct ht_query copying = *query;
	copying.naming.always = true;
	copying.copy = &saver.sink;

	HT_PHASE(.action = "saving");
	struct ht_error *error = open_destination(&saver, path, destination);
	if (error)
		ht_profile_init(ret);
	else
		error = ht_profile_load_file(path, &copying, ret);
	if (!error)
		error = commit(&saver, ret->is_complete);
	if (saver.write_errno) {
		ht_error_destroy(error);
		error = ht_error_from_errno(saver.write_errno, "cannot write %s", saver.name);
	}

	if (error && saver.temporary_path)
		unlink(saver.temporary_path);
	path_to_discard = NULL;
	ht_close_at(&saver.fd);
	ZSTD_freeCCtx(saver.zstd);
	ht_text_deinit(&saver.open_line);
	free(saver.temporary_path);
	free(saver.final_path);
	return error;
}

const struct ht_format ht_recording_format = {
	.name = "recording",
	.file_names = "*.zst",
	.is_binary = true,
};
