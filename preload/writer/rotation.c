#include "preload/writer/rotation.h"

#include <errno.h>
#include <malloc.h>
#include <sys/param.h>

#include "common/base/figure.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/journal.h"
#include "preload/writer/base/pulse.h"
#include "preload/writer/heap/restatement.h"
#include "preload/writer/memory/restatement.h"
#include "preload/writer/output/file_names.h"
#include "preload/writer/output/header.h"

enum {
	/* A part has at least these multiples of its restatement's size and time. */
	LEAST_SIZE_RATIO = 2,
	LEAST_TIME_RATIO = 5,
	SPARE_SHARE = 16 /* A part is full when only one byte in this many is left. */
};

void ht_rotation_init(struct ht_rotation *rotation, struct ht_destination *destination)
{
	const char *limit = getenv(HT_ROTATE_VARIABLE), *keep = getenv(HT_KEEP_VARIABLE);
	bool is_on = limit && *limit && strcmp(limit, "0") != 0;
	*rotation = (struct ht_rotation){ .files = { destination, .most_kept = UINT64_MAX },
					  .part = is_on };
	if (is_on && !ht_parse_part_limit(limit, &rotation->limit))
		ht_fail(ht_error_create(HT_ROTATE_VARIABLE " must be " HT_ROTATE_FORMS));
	if (keep && *keep && !ht_parse_kept_parts(keep, &rotation->files.most_kept))
		ht_fail(ht_error_create(HT_KEEP_VARIABLE " must be " HT_KEEP_FORMS));
	if (keep && *keep && !(limit && *limit))
		ht_fail(ht_error_create(HT_KEEP_VARIABLE
					" is for rotated recordings (set " HT_ROTATE_VARIABLE
					" too, as to 1h or 100M)"));
}

void ht_rotation_check_destination(const struct ht_rotation *rotation)
{
	const struct ht_destination *destination = rotation->files.destination;
	char buffer[PATH_MAX];
	struct stat file;
	if (!rotation->part)
		return;
	if (fstat(destination->fd, &file) == 0 && !S_ISREG(file.st_mode))
		ht_fail(ht_error_create("cannot rotate %.300s, which is not a file (name one)",
					destination->wanted));
	const char *directory = ht_directory_of(destination->wanted, buffer);
	if (access(directory, W_OK | X_OK) != 0)
		ht_fail(ht_error_create(
			"cannot rotate in %.300s: %s (record to a directory in which "
			"the program's user may write)",
			directory, strerror(errno)));
}

static uint64_t size_limit(const struct ht_rotation *rotation)
{
	return MAX(rotation->limit.bytes, rotation->least.bytes);
}

uint64_t ht_rotation_room(const struct ht_rotation *rotation, const struct ht_output *output)
{
	struct ht_compressed_sizes sizes = ht_output_sizes(output);
	return size_limit(rotation) -
	       MIN(size_limit(rotation), sizes.file_bytes + sizes.waiting_bytes);
}

/* If the waiting text could reach the limit, we wait for its true size. */
static bool is_full(const struct ht_rotation *rotation, struct ht_output *output)
{
	uint64_t limit = size_limit(rotation);
	if (ht_rotation_room(rotation, output))
		return false;
	ht_output_submit(output, HT_FLUSH_READABLE);
	ht_output_wait(output);
	return ht_output_sizes(output).file_bytes >= limit - limit / SPARE_SHARE;
}

bool ht_rotation_is_due(const struct ht_rotation *rotation, struct ht_output *output)
{
	if (rotation->limit.bytes)
		return is_full(rotation, output);
	return rotation->limit.ms &&
	       (ht_now_ns() - output->start_ns) / HT_NS_PER_MS >=
		       output->part_start_ms + MAX(rotation->limit.ms, rotation->least.ms);
}

static void end_part(struct ht_writer_stages *stages)
{
	struct ht_output *output = &stages->output;
	ht_residency_settle(&stages->memory.residency);
	ht_infos_finish(&stages->heap.infos);
	ht_output_add_late_names(output);
	ht_print_record(output, HT_RECORD_END, .end = ht_slice_of(HT_END_ROTATION));
	ht_output_submit(output, HT_FLUSH_FRAME);
	ht_output_wait(output);
}

static void restate(struct ht_writer_stages *stages)
{
	struct ht_output *output = &stages->output;
	struct ht_info_transfer transfer;
	ht_output_begin_restating(output);
	ht_info_transfer_begin(&transfer, &stages->heap.infos);
	ht_heap_restate(&stages->heap, &transfer);
	ht_memory_restate(&stages->memory, &transfer.stacks);
	ht_info_transfer_end(&transfer);
	ht_ingest_forget_nodes(&stages->ingest);
	ht_output_end_restating(output);
	ht_output_submit(output, HT_FLUSH_READABLE);
	ht_output_wait(output);
	malloc_trim(0);
}

static void note_cost(struct ht_rotation *rotation, struct ht_output *output, uint64_t cost_ns)
{
	uint64_t bytes = ht_output_sizes(output).file_bytes;
	rotation->least = (struct ht_part_limit){ cost_ns * LEAST_TIME_RATIO / HT_NS_PER_MS,
						  bytes * LEAST_SIZE_RATIO };
	if (rotation->has_warned || !rotation->limit.bytes ||
	    rotation->least.bytes <= rotation->limit.bytes)
		return;
	rotation->has_warned = true;
	ht_print_warning(output,
			 "parts are larger than was asked for, since restating what is live takes "
			 "%s of each; rotate at more than twice that, or use --sample",
			 ht_format_bytes((int64_t)bytes).text);
}

void ht_rotate(struct ht_rotation *rotation, struct ht_writer_stages *stages)
{
	struct ht_destination *destination = rotation->files.destination;
	end_part(stages);
	uint64_t start_ns = ht_now_ns();
	HT_AUTO_CLOSE int finished_fd = destination->fd;
	ht_pulse_count_write();
	ht_part_files_make_room(&rotation->files);
	ht_check(ht_destination_create_temporary(destination));
	ht_pulse_count_write();
	ht_write_header(&stages->output, destination, ++rotation->part);
	restate(stages);
	ht_pulse_count_write();
	ht_check(ht_part_files_advance(&rotation->files, finished_fd));
	ht_pulse_count_write();
	ht_journal_note_part(destination->fd);
	note_cost(rotation, &stages->output, ht_now_ns() - start_ns);
}
