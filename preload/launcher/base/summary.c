#include "preload/launcher/base/summary.h"

#include <string.h>

#include "common/base/figure.h"
#include "common/base/text.h"
#include "preload/launcher/base/installation.h"
#include "preload/launcher/base/say.h"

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

static void print_next_command(const struct ht_recording *recording)
{
	HT_AUTO_FREE char *analyzer = ht_analyzer_command();
	if (!analyzer)
		return;
	struct ht_text line = { 0 };
	append_shell_word(&line, analyzer);
	append_shell_word(&line, short_path(recording));
	if (!line.failed) {
		ht_say("to see where the memory went, run");
		ht_say_more("%s", line.bytes);
	}
	ht_text_deinit(&line);
}

static bool has_totals(const struct ht_recording *recording)
{
	return recording->latest.kind == HT_JOURNAL_TOTALS;
}

static void print_problems(const struct ht_recording *recording)
{
	const char *path = short_path(recording);
	if (recording->failure)
		ht_say("%s is cut short: %s", path, recording->failure);
	else if (!has_totals(recording) && !recording->is_running)
		ht_say("%s is cut short: its writer ended before the program did", path);
	if (recording->latest.lost_events)
		ht_say("%s lacks %s events that could not be recorded", path,
		       ht_format_count(recording->latest.lost_events).text);
}

static void print_totals(const struct ht_journal_entry *totals)
{
	ht_say("%s: %s%s allocations (%s temporary), peak %s, %s live at the end", totals->program,
	       totals->sample_bytes ? "estimated from samples: " : "",
	       ht_format_count(totals->allocations).text, ht_format_count(totals->temporary).text,
	       ht_format_bytes(totals->peak_bytes).text, ht_format_bytes(totals->live_bytes).text);
}

static int by_descending_peak(const void *left, const void *right)
{
	const struct ht_recording *a = *(const struct ht_recording *const *)left;
	const struct ht_recording *b = *(const struct ht_recording *const *)right;
	if (a->latest.peak_bytes != b->latest.peak_bytes)
		return a->latest.peak_bytes < b->latest.peak_bytes ? 1 : -1;
	return (a > b) - (a < b);
}

static void print_table(const struct ht_recording **rows, size_t row_count)
{
	qsort(rows, row_count, sizeof(*rows), by_descending_peak);
	ht_say("%zu recordings, by peak%s:", row_count,
	       rows[0]->latest.sample_bytes ? " (estimated from samples)" : "");
	ht_say_more("%10s %13s  %s", "peak", "allocations", "file");
	for (size_t i = 0; i < row_count && i < MAX_LISTED; i++) {
		const struct ht_recording *row = rows[i];
		ht_say_more("%10s %13s  %s%s",
			    has_totals(row) ? ht_format_bytes(row->latest.peak_bytes).text : "?",
			    has_totals(row) ? ht_format_count(row->latest.allocations).text : "?",
			    short_path(row), row->is_running ? " (still running)" : "");
	}
	if (row_count > MAX_LISTED)
		ht_say_more("and %zu smaller ones", row_count - MAX_LISTED);
}

/*
 * At exec, the old program's file is renamed and the new program may take its name. Returns whether
 * a later recording of the same process has done so.
 */
static bool is_replaced(const struct ht_recordings *recordings, size_t index)
{
	const struct ht_journal_entry *entry = &recordings->all.items[index].latest;
	for (size_t i = index + 1; i < recordings->all.count; i++) {
		const struct ht_journal_entry *later = &recordings->all.items[i].latest;
		if (later->pid == entry->pid && strcmp(later->text, entry->text) == 0)
			return true;
	}
	return false;
}

void ht_summary_print(const struct ht_recordings *recordings, bool quiet)
{
	HT_AUTO_FREE const struct ht_recording **rows =
		calloc(recordings->all.count + 1, sizeof(*rows));
	if (!rows)
		return;
	const struct ht_recording *program = NULL;
	size_t row_count = 0;
	for (size_t i = 0; i < recordings->all.count; i++) {
		const struct ht_recording *recording = &recordings->all.items[i];
		if (is_replaced(recordings, i))
			continue;
		rows[row_count++] = recording;
		if (!recording->latest.is_child)
			program = recording;
		print_problems(recording);
	}
	if (row_count == 0)
		ht_say("nothing was recorded");
	if (program && program->latest.ended_by_exec)
		ht_say("only %s was recorded, and not the program that it ran by exec: that is "
		       "static, "
		       "setuid or 32-bit, or lost LD_PRELOAD; put heaptrace directly before it",
		       program->latest.program);
	if (row_count == 0 || quiet)
		return;
	if (program && has_totals(program) && !program->failure)
		print_totals(&program->latest);
	if (row_count > 1)
		print_table(rows, row_count);
	else if (rows[0]->latest.children && recordings->is_attached)
		ht_say("child processes were not traced (%s of them)",
		       ht_format_count(rows[0]->latest.children).text);
	else if (rows[0]->latest.children)
		ht_say("child processes were not traced (%s of them); --follow-children traces "
		       "them",
		       ht_format_count(rows[0]->latest.children).text);
	print_next_command(rows[0]);
}
