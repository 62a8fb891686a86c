#include "preload/launcher/base/summary.h"

#include <string.h>
#include <sys/param.h>

#include "common/base/figure.h"
#include "common/base/text.h"
#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/say.h"

#define UNTRACEABLE                                                                               \
	"static, setuid or 32-bit, lost LD_PRELOAD, or runs where heaptrace is forbidden or out " \
	"of reach"

enum {
	MAX_LISTED = 30
};

/* Relative to the current directory, if the file is below it. */
static const char *short_path(const struct ht_recording *recording)
{
	const char *path = recording->latest.text;
	HT_AUTO_FREE char *directory = getcwd(NULL, 0);
	size_t length = directory ? strlen(directory) : 0;
	if (directory && strncmp(path, directory, length) == 0 && path[length] == '/' &&
	    path[length + 1] != '-')
		return path + length + 1;
	return path;
}

static void append_shell_word(struct ht_text *line, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789%+,-./:@_";
	const char *quote = word[strspn(word, plain)] ? "'" : "";
	ht_text_printf(line, "%s%s", line->length ? " " : "", quote);
	for (; *word; word++)
		ht_text_append(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
	ht_text_printf(line, "%s", quote);
}

static void print_next_command(const char *purpose, const struct ht_recording *recording,
			       const char *options)
{
	HT_AUTO_FREE char *analyzer = ht_analyzer_command();
	if (!analyzer)
		return;
	struct ht_text line = { 0 };
	append_shell_word(&line, analyzer);
	append_shell_word(&line, short_path(recording));
	if (!line.failed) {
		ht_say("to see %s, run", purpose);
		ht_say_more("%s%s", line.bytes, options);
	}
	ht_text_deinit(&line);
}

/* The recordings that the summary is about. */
struct summary_rows {
	const struct ht_recording **items;
	size_t count;
};

static bool is_finished(const struct ht_recording *recording)
{
	return ht_recording_has_totals(recording) && !recording->failure;
}

static void print_problems(const struct ht_recording *recording)
{
	const char *path = short_path(recording);
	if (recording->failure)
		ht_say("%s is cut short: %s", path, recording->failure);
	else if (!ht_recording_has_totals(recording) && !recording->is_running)
		ht_say("%s is cut short: its writer ended before it had finished the file", path);
	if (recording->latest.lost_events)
		ht_say("%s lacks %s events that could not be recorded", path,
		       ht_format_count(recording->latest.lost_events).text);
	if (recording->latest.inode && !ht_recording_is_in_place(recording))
		ht_say("the recording of %s is not at %s: it has been moved or removed, or is in "
		       "another root directory",
		       recording->latest.program, path);
}

static bool has_warning(const struct ht_recording *recording, const char *text, size_t among)
{
	for (size_t i = 0; i < recording->warnings.count && i < among; i++)
		if (strcmp(recording->warnings.items[i], text) == 0)
			return true;
	return false;
}

/* A warning that several recordings share is printed once, for the first of them. */
static bool print_warning(struct summary_rows rows, size_t row, size_t index)
{
	const char *text = rows.items[row]->warnings.items[index];
	if (has_warning(rows.items[row], text, index))
		return false;
	size_t others = 0;
	for (size_t i = 0; i < rows.count; i++) {
		bool is_shared = i != row && has_warning(rows.items[i], text, SIZE_MAX);
		if (is_shared && i < row)
			return false;
		others += is_shared;
	}
	if (rows.count == 1)
		ht_say("warning: %s", text);
	else if (!others)
		ht_say("warning: %s: %s", short_path(rows.items[row]), text);
	else
		ht_say("warning: %s and %zu more: %s", short_path(rows.items[row]), others, text);
	return true;
}

static void print_warnings(struct summary_rows rows)
{
	size_t printed = 0;
	for (size_t row = 0; row < rows.count; row++) {
		if (printed >= MAX_LISTED && rows.items[row]->warnings.count) {
			ht_say("heaptrace-analyze shows the warnings of the other recordings");
			return;
		}
		for (size_t i = 0; i < rows.items[row]->warnings.count; i++)
			printed += print_warning(rows, row, i);
	}
}

static void print_totals(const struct ht_journal_entry *totals, bool is_attached)
{
	ht_say("%s: %s%s allocations (%s temporary), peak %s, %s live at the end%s",
	       totals->program, totals->sample_bytes ? "estimated from samples: " : "",
	       ht_format_count(totals->allocations).text, ht_format_count(totals->temporary).text,
	       ht_format_bytes(totals->peak_bytes).text, ht_format_bytes(totals->live_bytes).text,
	       totals->is_partial && !is_attached ? "; pauses and excluded allocators are left out"
						  : "");
	if (totals->is_scanned && totals->unreachable_blocks)
		ht_say("of that, %s in %s block%s is unreachable, before suppressions",
		       ht_format_bytes(totals->unreachable_bytes).text,
		       ht_format_count(totals->unreachable_blocks).text,
		       totals->unreachable_blocks == 1 ? "" : "s");
}

/* By the resident set, since much of a large process may lie outside its heap. */
static int by_descending_peak(const void *left, const void *right)
{
	const struct ht_recording *a = *(const struct ht_recording *const *)left;
	const struct ht_recording *b = *(const struct ht_recording *const *)right;
	if (a->latest.peak_rss_bytes != b->latest.peak_rss_bytes)
		return a->latest.peak_rss_bytes < b->latest.peak_rss_bytes ? 1 : -1;
	if (a->latest.peak_bytes != b->latest.peak_bytes)
		return a->latest.peak_bytes < b->latest.peak_bytes ? 1 : -1;
	return (a > b) - (a < b);
}

static void print_table(struct summary_rows rows)
{
	bool is_sampled = false;
	for (size_t i = 0; i < rows.count; i++)
		is_sampled |= rows.items[i]->latest.sample_bytes != 0;
	ht_say("%zu recording%s, by peak RSS%s:", rows.count, rows.count == 1 ? "" : "s",
	       is_sampled ? " (the heap is estimated from samples)" : "");
	ht_say_more("%10s %10s %13s  %s", "peak RSS", "peak heap", "allocations", "file");
	size_t unlisted = 0, unknown = 0;
	for (size_t i = 0, running = 0; i < rows.count; i++) {
		const struct ht_recording *row = rows.items[i];
		bool is_known = ht_recording_has_totals(row);
		if (i >= MAX_LISTED && (!row->is_running || running++ >= MAX_LISTED)) {
			unlisted++;
			unknown += !is_known;
			continue;
		}
		ht_say_more("%10s %10s %13s  %s%s",
			    is_known && row->latest.peak_rss_bytes
				    ? ht_format_bytes(row->latest.peak_rss_bytes).text
				    : "?",
			    is_known ? ht_format_bytes(row->latest.peak_bytes).text : "?",
			    is_known ? ht_format_count(row->latest.allocations).text : "?",
			    short_path(row), row->is_running ? " (still running)" : "");
	}
	if (unlisted)
		ht_say_more("and %zu %s ones", unlisted,
			    unknown ? "smaller or unfinished" : "smaller");
}

/* `recording` is the last one of its process. */
static void print_unrecorded_exec(const struct ht_recording *recording)
{
	const struct ht_recording *failed = recording->successor;
	if (failed || recording->latest.ended_by_exec)
		ht_say("only %s was recorded, and not the program that it ran by exec: %s",
		       recording->latest.program,
		       failed && failed->failure ? failed->failure
						 : "that is " UNTRACEABLE
						   "; put heaptrace directly before it");
}

static void print_unrecorded_children(const struct ht_recordings *recordings)
{
	uint64_t count = ht_recordings_missing_children(recordings);
	if (!recordings->all.items[0].latest.is_following) {
		if (count)
			ht_say("child processes were not traced (%s of them)%s",
			       ht_format_count(count).text,
			       recordings->is_attached ? "" : "; --follow-children traces them");
		return;
	}
	const char *failure = NULL;
	uint64_t failed = 0, recorded = 0;
	for (size_t i = 0; i < recordings->all.count; i++) {
		const struct ht_recording *child = &recordings->all.items[i];
		if (!child->is_child || child->successor)
			continue;
		count += child->latest.ended_by_exec;
		failed += !child->has_file;
		recorded += child->has_file;
		failure = failure || child->has_file ? failure : child->failure;
	}
	if (failure)
		ht_say("child processes could not be recorded (%s of them): %s",
		       ht_format_count(failed).text, failure);
	if (recordings->followed_names && !recorded)
		ht_say("no child process was recorded with a name like '%s'",
		       recordings->followed_names);
	else if (count && !recordings->followed_names)
		ht_say("child processes have reported no recording of their program (%s of them): "
		       "each failed to start one, is still starting, or is " UNTRACEABLE,
		       ht_format_count(count).text);
}

/* A heap that is hardly touched can be larger than the resident set. */
static uint64_t size_of(const struct ht_recording *recording)
{
	return MAX(recording->latest.peak_rss_bytes, recording->latest.peak_bytes);
}

static void print_next_commands(struct summary_rows rows, const struct ht_recording *program)
{
	const struct ht_recording *largest = NULL, *running = NULL;
	for (size_t i = 0; i < rows.count; i++) {
		const struct ht_recording *row = rows.items[i];
		if (row->is_running && ht_recording_is_in_place(row))
			running = row;
		else if ((!largest || size_of(row) > size_of(largest)) &&
			 ht_recording_is_in_place(row))
			largest = row;
	}
	if (rows.count > 1 && program && program->latest.is_following &&
	    ht_recording_is_in_place(program))
		print_next_command("all of the processes on one clock", program,
				   " --with-children --by=process");
	if (largest)
		print_next_command("where the memory went", largest,
				   largest->latest.is_rotated ? " --all-parts" : "");
	if (running)
		print_next_command("what a running process has recorded so far", running, "");
}

/* At exec, the old program's file is renamed and the new program may take its name. */
static bool is_replaced(const struct ht_recording *recording)
{
	for (const struct ht_recording *later = recording; (later = later->successor);)
		if (later->has_file && strcmp(later->latest.text, recording->latest.text) == 0)
			return true;
	return false;
}

void ht_summary_print(const struct ht_recordings *recordings, bool quiet)
{
	HT_AUTO_FREE const struct ht_recording **items =
		calloc(recordings->all.count + 1, sizeof(*items));
	if (!items)
		return;
	struct summary_rows rows = { items, 0 };
	const struct ht_recording *program = NULL;
	for (size_t i = 0; i < recordings->all.count; i++) {
		const struct ht_recording *recording = &recordings->all.items[i];
		if (!recording->has_file || is_replaced(recording))
			continue;
		rows.items[rows.count++] = recording;
		if (!recording->is_child)
			program = recording;
		print_problems(recording);
	}
	if (!rows.count) {
		ht_say("nothing was recorded");
		return;
	}
	qsort(rows.items, rows.count, sizeof(*rows.items), by_descending_peak);
	if (program && !recordings->is_attached)
		print_unrecorded_exec(program);
	if (quiet)
		return;
	if (program && is_finished(program))
		print_totals(&program->latest, recordings->is_attached);
	if (rows.count > 1 || !program)
		print_table(rows);
	print_warnings(rows);
	print_unrecorded_children(recordings);
	print_next_commands(rows, program);
}
