#include "analyzer/replay/load.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "analyzer/base/jobs.h"
#include "analyzer/base/progress.h"
#include "analyzer/replay/caveats.h"
#include "common/format/file_state.h"
#include "common/format/format.h"

enum {
	WRITER_PATIENCE_MS = 10000,
	MOST_FRAME_THREADS = 2 /* They then outrun the replay. */
};

/* A recording being read. */
struct recording_input {
	const struct ht_recording_file *files;
	size_t file_count;
	const struct ht_query *query;

	/* The file that is open. */
	const char *path;
	int fd;
	off_t start;
	bool is_regular;
	uint64_t size;
	enum ht_file_state state;
	struct ht_file_status status;
	struct ht_error *naming_warning;
	struct ht_index_map late_traces; /* See struct ht_suppressor. */
};

static struct ht_source *open_source(struct recording_input *input)
{
	struct ht_source *source = ht_source_as_utf8(ht_source_from_fd(input->fd, &input->status));
	source = ht_source_named(source, &input->query->naming, &input->naming_warning);
	source->allows_thread = input->is_regular;
	return source;
}

static struct ht_error *judge_ending(const struct recording_input *input,
				     const struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	const char *cut = input->status.damage ? input->status.damage : replay->summary.cut;
	profile->is_running = input->state == HT_FILE_RECORDING;
	profile->is_complete = !cut;
	if (!cut)
		return NULL;
	if (profile->is_running)
		ht_messages_add(
			&profile->warnings,
			"the program is still running; this is what has been recorded so far");
	else if (input->state == HT_FILE_FINISHING)
		ht_messages_add(&profile->warnings, "the recording is still being written; run "
						    "this again shortly for the rest");
	else if (replay->summary.events || profile->start_ms)
		ht_messages_add(&profile->warnings,
				"the recording is cut short after line %" PRIu64
				" (%s); the figures "
				"stop there, and `live` is what was not yet released then",
				replay->summary.lines, cut);
	else
		return ht_error_create("the recording is cut short after line %" PRIu64
				       ", before its first allocation (%s)",
				       replay->summary.lines, cut);
	return NULL;
}

/* Takes over cause. */
static struct ht_error *explain(const struct recording_input *input, uint64_t line,
				struct ht_error *cause)
{
	char position[32] = "";
	if (line)
		snprintf(position, sizeof(position), "line %" PRIu64 ": ", line);
	struct ht_error *error = ht_error_create("%s: %s%s", input->path, position, cause->message);
	ht_error_destroy(cause);
	return error;
}

/* Replaces "the file is empty" by the reason. */
static struct ht_error *explain_emptiness(const struct recording_input *input,
					  struct ht_error *error)
{
	if (input->state == HT_FILE_AT_REST && !input->status.damage)
		return error;
	ht_error_destroy(error);
	if (input->state != HT_FILE_AT_REST)
		return ht_error_create("the program is still running and nothing is written yet; "
				       "try again in a second");
	return ht_error_create("nothing can be read: %s, within its first %" PRIu64 " bytes",
			       input->status.damage, (uint64_t)input->status.bytes_read);
}

static void describe_process(const struct ht_replay *replay, const char *path)
{
	struct ht_profile *profile = replay->profile;
	struct ht_recorded_process *process = profile->processes.items;
	const char *ending = ht_profile_string(profile, profile->ending);
	process->totals = profile->totals;
	process->command = profile->command;
	process->path = ht_intern_printable(&profile->table.strings, ht_slice_of(path));
	process->ending = profile->ending;
	process->is_scanned = ht_has_scan(&profile->scans);
	process->is_running = profile->is_running;
	process->goes_on = profile->is_running || replay->clock.window == HT_WINDOW_CLOSED;
	profile->file_count = 1;
	profile->has_one_clock = true;
	profile->knows_reallocs =
		process->run_id && !profile->sample_bytes && !profile->counts_pages;
	profile->ends_early = profile->is_windowed || !profile->is_complete ||
			      profile->is_attached || (*ending && strcmp(ending, HT_END_EXIT) != 0);
}

static struct ht_error *open_file(struct recording_input *input, size_t index)
{
	const struct ht_recording_file *file = &input->files[index];
	ht_close_at(&input->fd);
	struct ht_error *error = ht_recording_file_open(file, &input->fd);
	struct stat info;
	if (error || fstat(input->fd, &info) != 0)
		return error ? error : ht_error_from_errno(errno, "cannot open %s", file->path);
	if (S_ISDIR(info.st_mode))
		return ht_error_create("%s is a directory; name a recording in it", file->path);
	input->path = strcmp(file->path, "-") ? file->path : "standard input";
	input->is_regular = S_ISREG(info.st_mode);
	input->size = input->is_regular ? (uint64_t)info.st_size : 0;
	input->state = HT_FILE_AT_REST;
	if (input->is_regular && index + 1 == input->file_count)
		input->state = ht_file_state_wait(input->fd, WRITER_PATIENCE_MS);
	input->start = lseek(input->fd, 0, SEEK_CUR);
	return NULL;
}

/* Splitting lines and the replay take a core each. */
static unsigned count_frame_threads(void)
{
	return (unsigned)MIN(MAX(ht_core_count(), 2) - 2, MOST_FRAME_THREADS);
}

static struct ht_error *read_file(struct recording_input *input, struct ht_joiner *joiner,
				  struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	input->status =
		(struct ht_file_status){ .frame_threads =
						 input->is_regular ? count_frame_threads() : 0 };
	lseek(input->fd, input->start, SEEK_SET);
	HT_PHASE(.action = "reading", .subject = ht_base_name(input->path),
		 .done = &input->status.bytes_read, .total = input->size);
	struct ht_source *source = open_source(input);
	struct ht_error *error =
		ht_read_recording(source, &profile->table, joiner, &replay->sink, &replay->summary);
	source->destroy(source);
	if (input->naming_warning)
		ht_messages_add(&profile->warnings, "%s", input->naming_warning->message);
	ht_error_destroy(input->naming_warning);
	input->naming_warning = NULL;
	return error;
}

static struct ht_error *read_parts(struct recording_input *input, struct ht_replay *replay)
{
	struct ht_joiner joiner = { 0 };
	struct ht_error *error = NULL;
	_Atomic uint64_t done = 0;
	HT_PHASE(.action = "reading parts", .done = &done, .total = input->file_count,
		 .is_series = true);
	for (size_t i = 0; !error && i < input->file_count; i++) {
		ht_progress_set(&done, i);
		error = open_file(input, i);
		/* If the writer has deleted an old part meanwhile, that shows as a gap. */
		if (error && i + 1 < input->file_count && access(input->files[i].path, F_OK) != 0) {
			ht_error_destroy(error);
			error = NULL;
		} else if (!error) {
			error = read_file(input, &joiner, replay);
		}
	}
	ht_joiner_deinit(&joiner);
	return error;
}

static struct ht_error *replay_input(struct recording_input *input, const struct ht_query *query,
				     const struct ht_index_map *wanted_threads,
				     struct ht_profile *profile)
{
	struct ht_replay replay;
	ht_replay_init(&replay, profile, query, wanted_threads);
	struct ht_error *error = input->file_count > 1 ? read_parts(input, &replay)
						       : read_file(input, NULL, &replay);
	if (!error && replay.summary.is_restating && !replay.parts.continues)
		error = ht_error_create("the part is cut short before it has said what was live at "
					"its start; name the part before it");
	uint64_t line = error ? replay.summary.lines : 0;
	if (error && !line)
		error = explain_emptiness(input, error);
	if (!error) {
		ht_replay_finish(&replay);
		if (!query->suppressed_traces) {
			ht_index_map_deinit(&input->late_traces);
			input->late_traces = replay.ledger.suppressor.late_traces;
			replay.ledger.suppressor.late_traces = (struct ht_index_map){ 0 };
		}
		ht_add_caveats(&replay);
		error = judge_ending(input, &replay);
		describe_process(&replay, input->path);
	}
	if (!error)
		error = ht_check_window(&replay);
	if (!error && ((query->ignores_heap && !profile->memory.has_mappings) ||
		       (query->explains_memory && !profile->memory.has_reading)))
		error = ht_explain_missing_memory(profile);
	ht_replay_deinit(&replay);
	return error ? explain(input, line, error) : NULL;
}

static void select_threads(const struct ht_profile *profile, const char *choice, uint64_t number,
			   struct ht_index_map *wanted)
{
	ht_for_each (thread, &profile->threads)
		if (thread->number == number)
			ht_map_put(wanted, number, 1);
	if (wanted->count)
		return;
	ht_for_each (thread, &profile->threads) {
		const char *name = ht_profile_string(profile, thread->name);
		if ((number && thread->tid == number) || !strcmp(choice, name) ||
		    !fnmatch(choice, name, 0) || (thread->number == 1 && !strcmp(choice, "main")))
			ht_map_put(wanted, thread->number, 1);
	}
}

/* A thread can be named long after it starts, so a first pass finds out which ones are meant. */
static struct ht_error *replay_threads(struct recording_input *input, struct ht_profile *profile)
{
	const char *choice = input->query->thread;
	uint64_t number = choice[strspn(choice, "0123456789")] ? 0 : strtoull(choice, NULL, 10);
	struct ht_index_map wanted = { 0 };
	struct ht_error *error = NULL;
	if (input->is_regular) {
		struct ht_profile first_pass;
		ht_profile_init(&first_pass);
		error = replay_input(input,
				     &(struct ht_query){ .no_builtin_suppressions = true,
							 .naming = input->query->naming },
				     NULL, &first_pass);
		select_threads(&first_pass, choice, number, &wanted);
		ht_profile_deinit(&first_pass);
	} else if (number) {
		ht_map_put(&wanted, number, 1);
	} else {
		return ht_error_create("%s: a pipe is read once, so --thread needs a number",
				       input->path);
	}
	if (!error)
		error = replay_input(input, input->query, &wanted, profile);
	ht_index_map_deinit(&wanted);
	if (!error && !profile->has_threads)
		return ht_error_create(
			"%s: heaptrack does not record threads; record with heaptrace "
			"to use --thread",
			input->path);
	if (!error && !profile->threads.count)
		return ht_error_create("%s: no thread matches `%s`; --by=thread lists them",
				       input->path, choice);
	return error;
}

static struct ht_error *replay_query(struct recording_input *input, struct ht_profile *profile)
{
	return input->query->thread ? replay_threads(input, profile)
				    : replay_input(input, input->query, NULL, profile);
}

/*
 * Each thread's suppressed bytes are counted as its blocks come, but a program that computes its
 * suppressions has them at the end of the file, and Valgrind's rules need the scan. So the file is
 * read again, with the suppressed stacks known.
 */
static struct ht_error *replay_with_late_rules(struct recording_input *input,
					       struct ht_profile *profile)
{
	struct ht_query query = *input->query;
	if (profile->threads.count == 1) {
		profile->threads.items[0].costs.of[HT_COST_LEAKED] =
			query.skips_thread_costs ? 0 : profile->totals.costs.of[HT_COST_LEAKED];
		return NULL;
	}
	if (query.skips_thread_costs || query.copy)
		return NULL;
	if (!input->is_regular) {
		ht_messages_add(&profile->warnings,
				"each thread's `leaked` includes what the program's own "
				"suppressions or Valgrind's rules match, since a pipe is read "
				"once; name a file");
		return NULL;
	}
	query.suppressed_traces = &input->late_traces;
	ht_profile_deinit(profile);
	ht_profile_init(profile);
	const struct ht_query *asked = input->query;
	input->query = &query;
	struct ht_error *error = replay_query(input, profile);
	input->query = asked;
	return error;
}

struct ht_error *ht_profile_load(const struct ht_recording_file *files, size_t count,
				 const struct ht_query *query, struct ht_profile *ret)
{
	ht_profile_init(ret);
	struct recording_input input = {
		.files = files, .file_count = count, .query = query, .fd = -1
	};
	struct ht_error *error = open_file(&input, count - 1);
	if (!error)
		error = replay_query(&input, ret);
	if (!error && input.late_traces.count)
		error = replay_with_late_rules(&input, ret);
	ht_index_map_deinit(&input.late_traces);
	ht_close_at(&input.fd);
	return error;
}

struct ht_error *ht_profile_load_file(const char *path, const struct ht_query *query,
				      struct ht_profile *ret)
{
	HT_AUTO_FREE char *copy = ht_copy_string(path);
	return ht_profile_load(&(struct ht_recording_file){ .path = copy, .fd = -1 }, 1, query,
			       ret);
}
