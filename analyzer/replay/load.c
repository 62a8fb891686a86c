#include "analyzer/replay/load.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyzer/replay/replay.h"
#include "common/format/file_state.h"
#include "common/format/format.h"

enum {
	WRITER_PATIENCE_MS = 10000,
	MARKS_TO_LIST = 8
};

/* A file being read. It is the outermost source, so that it can show progress. */
struct input {
	struct ht_source source;
	struct ht_source *inner;
	const char *path;
	const struct ht_query *query;
	int fd;
	bool is_regular;
	uint64_t size;
	enum ht_file_state state;
	struct ht_file_status status;
	struct ht_error *naming_warning;
};

static struct ht_error *read_with_progress(struct ht_source *source, char *buffer, size_t capacity,
					   size_t *ret)
{
	struct input *input = (struct input *)source;
	if (input->query->progress)
		input->query->progress(input->path, input->status.bytes_read, input->size);
	struct ht_error *error = input->inner->read(input->inner, buffer, capacity, ret);
	struct ht_text_sink *copy = input->query->copy;
	return error || !copy ? error : copy->take(copy, buffer, *ret);
}

static struct ht_source *open_source(struct input *input)
{
	struct ht_source *source = ht_source_as_utf8(ht_source_from_fd(input->fd, &input->status));
	source = ht_source_named(source, &input->query->naming, &input->naming_warning);
	/* A thread that is blocked on a pipe could not be stopped after an error. */
	return input->is_regular ? ht_source_read_ahead(source) : source;
}

static struct ht_error *missing_mark(const struct ht_profile *profile, const struct ht_time *time,
				     const char *where)
{
	struct ht_messages names = { 0 };
	ht_for_each (mark, &profile->timeline.marks)
		if (names.count < MARKS_TO_LIST)
			ht_messages_add(&names, "%s", ht_profile_string(profile, mark->name));
	struct ht_text list = { 0 };
	ht_for_each (name, &names)
		ht_text_printf(&list, "%s%s", list.length ? ", " : "its marks are ", *name);
	struct ht_error *error = ht_error_create(
		"`%s` is neither a time, such as 1.5s or 200ms, nor a mark%s; %s", time->text,
		where, list.length ? ht_text_string(&list) : "the recording has no marks");
	ht_text_deinit(&list);
	ht_messages_deinit(&names);
	return error;
}

static struct ht_error *check_window(const struct ht_replay *replay)
{
	struct ht_profile *profile = replay->profile;
	const struct ht_time *from = &replay->query->from;
	const struct ht_time *to = &replay->query->to;
	double seconds = (double)profile->totals.runtime_ms / 1000;
	if (replay->window == HT_WINDOW_BEFORE && from->mark.length)
		return missing_mark(profile, from, "");
	if (replay->window == HT_WINDOW_BEFORE)
		return ht_error_create("--from %s is after its end, at %.3f s", from->text,
				       seconds);
	if (replay->window == HT_WINDOW_OPEN && to->mark.length)
		return missing_mark(profile, to, from->text ? " after --from" : "");
	if (replay->window == HT_WINDOW_OPEN && to->text && to->ms > profile->totals.runtime_ms)
		ht_messages_add(
			&profile->warnings,
			"%s is after the end of the recording, so this is its end, at %.3f s",
			to->text, seconds);
	if (replay->guessed_releases)
		ht_messages_add(
			&profile->warnings,
			"these figures are not exact: heaptrack does not record which block is "
			"released, so %" PRIu64 " releases were taken to be of blocks from inside "
			"the window, and more may be live; record with heaptrace to be sure",
			replay->guessed_releases);
	else if (from->text && !profile->has_threads)
		ht_messages_add(&profile->notes,
				"heaptrack does not record which block is released, so a window is "
				"not always exact; no release in this one was in doubt");
	return NULL;
}

static void describe_flaws(const struct ht_replay *replay)
{
	const struct ht_read_summary *summary = &replay->summary;
	struct ht_profile *profile = replay->profile;
	struct ht_messages *warnings = &profile->warnings;
	if (profile->lost_events)
		ht_messages_add(warnings,
				"%" PRId64
				" events could not be recorded, so the figures are not exact",
				profile->lost_events);
	if (summary->unknown_lines)
		ht_messages_add(
			warnings,
			"%" PRIu64
			" lines of an unknown kind were skipped, the first at line %" PRIu64,
			summary->unknown_lines, summary->first_unknown_line);
	if (summary->backward_ticks)
		ht_messages_add(warnings,
				"time runs backwards at %" PRIu64 " records, which were ignored",
				summary->backward_ticks);
	if (replay->unmatched_releases && !profile->is_attached)
		ht_messages_add(warnings,
				"%" PRIu64 " releases match no allocation, and were ignored",
				replay->unmatched_releases);
	if (replay->query->temporary_per_thread && !profile->has_threads)
		ht_messages_add(warnings, "heaptrack does not record threads, so temporary "
					  "allocations are judged across the whole process");
}

static void describe_run(struct ht_profile *profile)
{
	struct ht_messages *notes = &profile->notes;
	if (profile->sample_bytes)
		ht_messages_add(&profile->scope,
				"estimates, scaled from one sample per %" PRId64 " bytes allocated",
				profile->sample_bytes);
	if (profile->is_attached)
		ht_messages_add(&profile->scope, "an attached period only: older blocks are left "
						 "out, and `leaked` means still live at its end");
	const char *ending = ht_profile_string(profile, profile->ending);
	if (!strcmp(ending, "killed"))
		ht_messages_add(
			notes,
			"the program was killed or crashed, or left by a bare system call as Go "
			"does, so `leaked` is what was live at that moment");
	if (!strcmp(ending, "exec"))
		ht_messages_add(notes,
				"the program replaced itself by exec, so `leaked` is what was "
				"live at that moment; the new program has a recording of its own, "
				"unless it is static, setuid or 32-bit, or lost LD_PRELOAD");
	if (profile->children)
		ht_messages_add(notes, "the program started %" PRId64 " child process%s, %s",
				profile->children, profile->children == 1 ? "" : "es",
				profile->children_followed
					? "recorded separately; name several files to merge them"
				: profile->is_attached
					? "not traced; attach to each, or start the program with "
					  "`heaptrace --follow-children`"
					: "not traced; use `heaptrace --follow-children` or "
					  "HEAPTRACE_FOLLOW=1 to trace children");
}

static void describe_query(struct ht_profile *profile, const struct ht_query *query)
{
	const char *to = query->to.text ? query->to.text : "the end";
	if (profile->counts_pages)
		ht_messages_add(&profile->scope,
				"mapped bytes in place of heap blocks, whether resident or not; "
				"`leaked` is what is still mapped");
	if (profile->memory.misses_libc && (profile->counts_pages || query->explains_memory))
		ht_messages_add(&profile->warnings,
				"glibc's own calls could not be intercepted, so malloc's arenas, "
				"large blocks and program break were found late and have no "
				"stacks, and short-lived ones are missing");
	if (query->from.text)
		ht_messages_add(
			&profile->scope,
			"blocks allocated from %s to %s; `live` is what is left of them then",
			query->from.text, to);
	else if (query->to.text)
		ht_messages_add(&profile->scope, "the run up to %s; `live` is what was live then",
				to);
	if (query->thread)
		ht_messages_add(&profile->scope, "only blocks allocated by thread %s",
				query->thread);
	if (query->temporary_per_thread && profile->has_threads)
		ht_messages_add(&profile->scope, "temporary allocations judged per thread");
}

static struct ht_error *judge_ending(const struct input *input, const struct ht_replay *replay)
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
	else if (replay->summary.events)
		ht_messages_add(&profile->warnings,
				"the recording is cut short after line %" PRIu64
				" (%s); the figures "
				"stop there, and `leaked` is what was live then",
				replay->summary.lines, cut);
	else
		return ht_error_create("the recording is cut short after line %" PRIu64
				       ", before its first allocation (%s)",
				       replay->summary.lines, cut);
	return NULL;
}

/* Takes over cause. */
static struct ht_error *explain(const struct input *input, uint64_t line, struct ht_error *cause)
{
	char position[32] = "";
	if (line)
		snprintf(position, sizeof(position), "line %" PRIu64 ": ", line);
	struct ht_error *error = ht_error_create("%s: %s%s", input->path, position, cause->message);
	ht_error_destroy(cause);
	return error;
}

/* Replaces "the file is empty" by the reason. */
static struct ht_error *explain_emptiness(const struct input *input, struct ht_error *error)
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

static struct ht_error *replay_input(struct input *input, const struct ht_query *query,
				     const struct ht_index_map *wanted_threads,
				     struct ht_profile *profile)
{
	struct ht_replay replay;
	ht_replay_init(&replay, profile, query, wanted_threads);
	input->status = (struct ht_file_status){ 0 };
	input->inner = open_source(input);
	struct ht_error *error =
		ht_read_recording(&input->source, &profile->table, &replay.sink, &replay.summary);
	input->inner->destroy(input->inner);
	if (input->naming_warning)
		ht_messages_add(&profile->warnings, "%s", input->naming_warning->message);
	ht_error_destroy(input->naming_warning);
	input->naming_warning = NULL;
	uint64_t line = error ? replay.summary.lines : 0;
	if (error && !line)
		error = explain_emptiness(input, error);
	if (!error) {
		ht_replay_finish(&replay);
		profile->file_count = 1;
		describe_flaws(&replay);
		describe_run(profile);
		describe_query(profile, query);
		error = judge_ending(input, &replay);
	}
	if (!error)
		error = check_window(&replay);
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
static struct ht_error *replay_threads(struct input *input, struct ht_profile *profile)
{
	const char *choice = input->query->thread;
	uint64_t number = choice[strspn(choice, "0123456789")] ? 0 : strtoull(choice, NULL, 10);
	struct ht_index_map wanted = { 0 };
	struct ht_error *error = NULL;
	if (input->is_regular) {
		off_t start = lseek(input->fd, 0, SEEK_CUR);
		struct ht_profile survey;
		ht_profile_init(&survey);
		error = replay_input(input, &(struct ht_query){ .no_builtin_suppressions = true },
				     NULL, &survey);
		select_threads(&survey, choice, number, &wanted);
		ht_profile_deinit(&survey);
		lseek(input->fd, start, SEEK_SET);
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

struct ht_error *ht_profile_load(const char *path, const struct ht_query *query,
				 struct ht_profile *ret)
{
	ht_profile_init(ret);
	bool is_stdin = !strcmp(path, "-");
	HT_AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;
	if (fd < 0 && errno == ENOENT && !strcmp(path, HT_DEFAULT_RECORDING))
		return ht_error_create(
			"cannot open %s: there is none here; record one with `heaptrace PROGRAM`, "
			"or name a file, or - for standard input",
			path);
	if (fd < 0 || fstat(fd, &info) != 0)
		return ht_error_from_errno(errno, "cannot open %s", path);
	if (S_ISDIR(info.st_mode))
		return ht_error_create("%s is a directory; name a recording in it", path);

	struct input input = { .source.read = read_with_progress,
			       .path = is_stdin ? "standard input" : path,
			       .query = query,
			       .fd = fd,
			       .is_regular = S_ISREG(info.st_mode) };
	if (input.is_regular) {
		input.size = (uint64_t)info.st_size;
		input.state = ht_file_state_settle(fd, WRITER_PATIENCE_MS);
	}
	return query->thread ? replay_threads(&input, ret) : replay_input(&input, query, NULL, ret);
}
