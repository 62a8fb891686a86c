#include "preload/writer/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/index_map.h"
#include "common/format/file_state.h"
#include "common/format/format.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/output/existing_file.h"
#include "preload/writer/output/file_names.h"
#include "preload/writer/output/pattern.h"

#define REMEDY "set HEAPTRACE_OUTPUT to a file that you can write"

enum {
	FINISH_TIMEOUT_MS = 3000,
	LOCK_TIMEOUT_MS = 300,
	MAX_NUMBERED = 1 << 20
};

static struct ht_error *cannot_write(const char *path)
{
	return ht_error_create("cannot write %.300s: %s (" REMEDY ")", path, strerror(errno));
}

/* control->run is three paths, each as LENGTH:BYTES, and then the run's id. */
static bool read_field(const char **at, char field[static PATH_MAX])
{
	char *end;
	size_t length = strtoul(*at, &end, 10);
	if (*end++ != ':' || strnlen(end, length) != length)
		return false;
	*at = end + length;
	return ht_format_path(field, "%.*s", (int)length, end);
}

static void write_run(const struct ht_destination *destination, struct ht_control *control)
{
	const char *fields[] = { destination->directory, destination->wanted, destination->path };
	size_t used = 0;
	for (size_t i = 0; i < HT_COUNT(fields) && used < sizeof(control->run); i++)
		used += (size_t)snprintf(control->run + used, sizeof(control->run) - used, "%zu:%s",
					 strlen(fields[i]), fields[i]);
	if (used < sizeof(control->run))
		snprintf(control->run + used, sizeof(control->run) - used, "%" PRIx64,
			 destination->run_id);
}

/* It need only differ from other runs' ids, and a sandbox may forbid getrandom. It is never 0. */
static uint64_t new_run_id(int32_t pid)
{
	uint64_t time = ht_hash_word(ht_clock_ns(CLOCK_REALTIME)) ^ ht_now_ns();
	return ht_hash_word(time ^ (uint64_t)pid << 32) | 1;
}

/* What the user would type for path, from where the run began. */
static const char *shortened(const struct ht_destination *destination, const char *path)
{
	size_t length = strlen(destination->directory);
	bool is_inside = strncmp(path, destination->directory, length) == 0 && path[length] == '/';
	return is_inside ? path + length + 1 : path;
}

/* To the writer these names would mean its own descriptors. */
static bool names_descriptor(const char *path)
{
	static const char *const prefixes[] = { "/dev/stdout", "/dev/stderr", "/dev/fd/",
						"/proc/self/fd/" };
	for (size_t i = 0; i < HT_COUNT(prefixes); i++)
		if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static struct ht_error *choose_main_name(struct ht_destination *destination)
{
	struct ht_text name = { 0 };
	struct ht_error *error = ht_expand_output_name(destination->start, &name);
	HT_AUTO_FREE char *given = name.bytes;
	if (error)
		return error;
	if (names_descriptor(given))
		return ht_error_create("cannot record to %.300s, which is the program's own stream "
				       "(name a file, or a pipe made with mkfifo)",
				       given);

	char path[PATH_MAX];
	struct stat status;
	bool is_absolute = *given == '/';
	if (!ht_format_path(path, "%s%s%s", is_absolute ? "" : destination->directory,
			    is_absolute ? "" : "/", given))
		return cannot_write(given);
	bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	if (!ht_format_path(destination->wanted, "%s%s%s", path,
			    is_directory && path[strlen(path) - 1] != '/' ? "/" : "",
			    is_directory ? HT_DEFAULT_RECORDING : ""))
		return cannot_write(given);
	return NULL;
}

static bool is_stream(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
}

static struct ht_error *choose_child_name(struct ht_destination *destination)
{
	if (is_stream(destination->previous_path))
		return ht_error_create("cannot follow children into %s, which is not a file",
				       destination->previous_path);
	char infix[96];
	snprintf(infix, sizeof(infix), "%.64s.%d", destination->start->program,
		 destination->start->pid);
	if (!ht_name_variant(destination->wanted, destination->previous_path, infix))
		return cannot_write(destination->previous_path);
	return NULL;
}

struct ht_error *ht_destination_create_temporary(struct ht_destination *destination)
{
	char buffer[PATH_MAX];
	if (!ht_format_path(destination->temporary, "%s/.heaptrace-XXXXXX",
			    ht_directory_of(destination->wanted, buffer)) ||
	    (destination->fd = mkostemp(destination->temporary, O_CLOEXEC)) < 0) {
		*destination->temporary = '\0';
		return cannot_write(shortened(destination, destination->wanted));
	}
	fchmod(destination->fd, 0600);
	ht_file_state_set(destination->fd, HT_FILE_RECORDING);
	return NULL;
}

static struct ht_error *create_file(struct ht_destination *destination)
{
	const char *shown = shortened(destination, destination->wanted);
	if (is_stream(destination->wanted)) {
		/* Without a reader, a pipe would keep the program waiting. */
		destination->fd = open(destination->wanted, O_WRONLY | O_NONBLOCK | O_NOCTTY);
		if (destination->fd < 0 || fcntl(destination->fd, F_SETFL, 0) != 0)
			return cannot_write(shown);
		return NULL;
	}
	return ht_destination_create_temporary(destination);
}

struct ht_error *ht_destination_open(struct ht_destination *destination,
				     const struct ht_start *start, const char *run)
{
	destination->fd = destination->predecessor_fd = -1;
	destination->start = start;
	if (start->role == HT_ROLE_FIRST) {
		/* We may lack permission for a parent of the current directory. */
		if (!getcwd(destination->directory, PATH_MAX) ||
		    access(destination->directory, X_OK) != 0)
			ht_format_path(destination->directory, ".");
	} else if (!read_field(&run, destination->directory) ||
		   !read_field(&run, destination->previous_wanted) ||
		   !read_field(&run, destination->previous_path)) {
		return ht_error_create("HEAPTRACE_RUN is damaged (unset it)");
	}
	uint64_t inherited = start->role == HT_ROLE_FIRST ? 0 : strtoull(run, NULL, 16);
	destination->run_id = inherited ? inherited : new_run_id(start->pid);

	struct ht_error *error = start->role == HT_ROLE_CHILD ? choose_child_name(destination)
							      : choose_main_name(destination);
	return error ? error : create_file(destination);
}

/* Moves `from` to the first vacant one of base.PID.N, or base.N if pid is 0; N = 0 is left out. */
static bool move_to_numbered(const char *from, const char *base, int32_t pid, unsigned first,
			     char to[static PATH_MAX])
{
	for (unsigned number = first; number < MAX_NUMBERED; number++) {
		char infix[32];
		if (pid && number)
			snprintf(infix, sizeof(infix), "%d.%u", pid, number);
		else
			snprintf(infix, sizeof(infix), "%u", pid ? (unsigned)pid : number);
		if (!ht_name_variant(to, base, infix))
			return false;
		if (ht_move_to_vacant(from, to))
			return true;
		if (errno != EEXIST)
			break;
	}
	return false;
}

/* After an exec: moves the earlier program's file from `path` aside, and takes its place. */
static bool replace_predecessor(struct ht_destination *destination, const char *path)
{
	bool is_child = destination->start->role == HT_ROLE_CHILD;
	int32_t pid = destination->start->pid;
	struct ht_existing_file earlier = ht_inspect_file(path);
	char aside[PATH_MAX];
	/*
	 * HEAPTRACE_RUN proves that the main process has called exec. For a child, a file with the
	 * same pid that is still being recorded may belong to a process in another pid namespace.
	 */
	if (earlier.pid == pid &&
	    (!is_child || ht_file_state_wait(earlier.fd, 0) != HT_FILE_RECORDING) &&
	    move_to_numbered(path, destination->wanted, is_child ? 0 : pid, 1, aside) &&
	    ht_move_to_vacant(destination->temporary, path)) {
		destination->predecessor_fd = earlier.fd;
		return ht_format_path(destination->path, "%s", path);
	}
	ht_close_at(&earlier.fd);
	return false;
}

/* Whether path is vacant, or a recording that nobody is writing. */
static bool is_ours_to_replace(const char *path, bool may_wait)
{
	struct ht_existing_file found = ht_inspect_file(path);
	HT_AUTO_CLOSE int fd = found.fd;
	if (fd < 0)
		return !found.exists;
	return (may_wait ? ht_file_state_wait(fd, FINISH_TIMEOUT_MS) : ht_file_state_get(fd)) ==
	       HT_FILE_AT_REST;
}

/*
 * Keeps two runs that start together from renaming each other's file. The program itself may hold a
 * lock on the directory, so after a timeout we go on without it.
 */
static int lock_directory_of(const char *path)
{
	char buffer[PATH_MAX];
	int fd = open(ht_directory_of(path, buffer), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int waited_ms = 0; fd >= 0 && waited_ms < LOCK_TIMEOUT_MS; waited_ms++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			break;
		usleep(1000);
	}
	return fd;
}

/* The last part of a rotated recording joins its other parts. Any other becomes the old one. */
static bool move_earlier_aside(const char *path)
{
	char aside[PATH_MAX];
	struct ht_existing_file earlier = ht_inspect_file(path);
	ht_close_at(&earlier.fd);
	if (earlier.part > 1)
		return ht_name_part(aside, path, ht_highest_part_name(path) + 1) &&
		       ht_move_to_vacant(path, aside);
	return ht_name_variant(aside, path, "old") && is_ours_to_replace(aside, false) &&
	       rename(path, aside) == 0;
}

static bool take_wanted_name(struct ht_destination *destination)
{
	const char *wanted = destination->wanted;
	if (ht_move_to_vacant(destination->temporary, wanted))
		return true;
	if (destination->start->role == HT_ROLE_CHILD || !is_ours_to_replace(wanted, true))
		return false;
	HT_AUTO_CLOSE __attribute__((unused)) int lock = lock_directory_of(wanted);
	return is_ours_to_replace(wanted, false) && move_earlier_aside(wanted) &&
	       ht_move_to_vacant(destination->temporary, wanted);
}

static bool move_into_place(struct ht_destination *destination)
{
	const struct ht_start *start = destination->start;
	bool is_child = start->role == HT_ROLE_CHILD;
	if (is_child && replace_predecessor(destination, destination->wanted))
		return true;
	if (start->role == HT_ROLE_EXEC &&
	    strcmp(destination->wanted, destination->previous_wanted) == 0 &&
	    replace_predecessor(destination, destination->previous_path))
		return true;
	if (take_wanted_name(destination))
		return ht_format_path(destination->path, "%s", destination->wanted);
	return move_to_numbered(destination->temporary, destination->wanted,
				is_child ? 0 : start->pid, is_child, destination->path);
}

struct ht_error *ht_destination_claim(struct ht_destination *destination,
				      struct ht_control *control)
{
	if (!*destination->temporary)
		ht_format_path(destination->path, "%s", destination->wanted);
	else if (!move_into_place(destination))
		return cannot_write(shortened(destination, destination->wanted));
	*destination->temporary = '\0';

	if (!control || destination->start->role == HT_ROLE_CHILD)
		return NULL;
	if (strcmp(destination->path, destination->previous_path) != 0)
		ht_format_path(control->path, "%s", shortened(destination, destination->path));
	write_run(destination, control);
	return NULL;
}
