#include "analyzer/live/follower.h"

#include <errno.h>
#include <sys/stat.h>

#include "analyzer/read/files.h"
#include "common/format/file_state.h"

enum {
	/* A program needs this to begin its file, after its start or an exec. */
	APPEARING_US = 1000000,
	RETRY_US = 20000
};

struct followed_file {
	struct ht_source source;
	struct ht_file_status status;
	struct ht_source *inner;
	struct ht_follower *follower;
	int fd;
	bool was_at_rest;
	bool must_stop;
};

static bool visit(struct followed_file *file, bool is_waiting)
{
	file->must_stop = file->must_stop || !file->follower->visit(file->follower, is_waiting);
	return !file->must_stop;
}

/* The writer may have written its last bytes after our read and before our look at its lock. */
static bool wait_for_more(struct ht_file_status *status)
{
	struct followed_file *file =
		(struct followed_file *)((char *)status - offsetof(struct followed_file, status));
	if (file->was_at_rest)
		return false;
	file->was_at_rest = ht_file_state_get(file->fd) == HT_FILE_AT_REST;
	return file->was_at_rest || visit(file, true);
}

static struct ht_error *read_and_visit(struct ht_source *source, char *buffer, size_t capacity,
				       size_t *ret)
{
	struct followed_file *file = (struct followed_file *)source;
	*ret = 0;
	return visit(file, false) ? file->inner->read(file->inner, buffer, capacity, ret) : NULL;
}

static struct ht_error *replay_file(struct followed_file *file)
{
	struct ht_follower *follower = file->follower;
	struct ht_error *warning = NULL;
	file->inner = ht_source_named(ht_source_as_utf8(ht_source_from_fd(file->fd, &file->status)),
				      &follower->naming, &warning);
	follower->replay.sink.is_prompt = true;
	struct ht_error *cause =
		ht_read_recording(&file->source, &follower->profile.table, NULL,
				  &follower->replay.sink, &follower->replay.summary);
	file->inner->destroy(file->inner);
	ht_error_destroy(warning);
	struct ht_error *error = cause && !file->must_stop
					 ? ht_error_create("%s: %s", follower->path, cause->message)
					 : NULL;
	ht_error_destroy(cause);
	return error;
}

static bool is_replaced(const struct followed_file *file)
{
	struct stat ours, named;
	return fstat(file->fd, &ours) == 0 && stat(file->follower->path, &named) == 0 &&
	       (ours.st_ino != named.st_ino || ours.st_dev != named.st_dev);
}

static void wait_for_successor(struct followed_file *file)
{
	struct ht_follower *follower = file->follower;
	const char *ending = ht_profile_string(&follower->profile, follower->profile.ending);
	bool is_expected = !strcmp(ending, HT_END_EXEC) || !strcmp(ending, HT_END_ROTATION);
	for (int waited = 0; is_expected && waited < APPEARING_US && !is_replaced(file);
	     waited += RETRY_US)
		usleep(RETRY_US);
	while (!file->must_stop && (follower->has_ended = !is_replaced(file)))
		visit(file, true);
}

static struct ht_error *open_recording(const char *path, int *ret)
{
	struct stat status;
	for (int waited = 0; waited < APPEARING_US && stat(path, &status) != 0 && errno == ENOENT;
	     waited += RETRY_US)
		usleep(RETRY_US);
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return ht_error_create(
			"%s is not a file, so --live cannot follow it; name a recording", path);
	HT_AUTO_FREE char *copy = ht_copy_string(path);
	return ht_recording_file_open(&(struct ht_recording_file){ .path = copy, .fd = -1 }, ret);
}

struct ht_error *ht_follow(struct ht_follower *follower)
{
	static const struct ht_query query = { .skips_thread_costs = true };
	for (;;) {
		struct followed_file file = { .source.read = read_and_visit,
					      .status.wait_for_more = wait_for_more,
					      .follower = follower };
		struct ht_error *error = open_recording(follower->path, &file.fd);
		if (error)
			return error;
		ht_profile_init(&follower->profile);
		ht_replay_init(&follower->replay, &follower->profile, &query, NULL);
		error = replay_file(&file);
		if (!error && !file.must_stop) {
			follower->leave(follower);
			wait_for_successor(&file);
		}
		ht_replay_deinit(&follower->replay);
		ht_profile_deinit(&follower->profile);
		close(file.fd);
		if (error || file.must_stop)
			return error;
	}
}
