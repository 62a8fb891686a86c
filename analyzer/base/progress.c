#include "analyzer/base/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "analyzer/base/alloc.h"
#include "analyzer/base/times.h"

#define ERASE_REST "\033[K"

enum {
	DELAY_MS = 500,
	INTERVAL_MS = 100,
	MAX_SUBJECT_BYTES = 50
};

static _Thread_local bool owns_display;

static struct {
	pthread_t thread;
	pthread_mutex_t lock; /* Guards the rest, and the terminal. */
	pthread_cond_t stopping;
	unsigned columns;
	bool is_on;
	bool is_drawn;
	bool is_held;
	int64_t due_ms;
	struct ht_phase *phase;
} display = { .lock = PTHREAD_MUTEX_INITIALIZER, .stopping = PTHREAD_COND_INITIALIZER };

static int64_t now_ms(void)
{
	return ht_clock_ms(CLOCK_MONOTONIC);
}

static void append_amount(const struct ht_phase *phase, struct ht_text *line)
{
	for (const struct ht_phase *series = phase; series; series = series->outer) {
		if (series->is_series) {
			ht_text_printf(line, "%" PRIu64 " of %" PRIu64 "%s", *series->done + 1,
				       series->total, series == phase ? "" : ", ");
			break;
		}
	}
	uint64_t done = phase->done ? *phase->done : 0;
	if (!phase->done)
		ht_text_printf(line, "%.1f s", (double)(now_ms() - phase->start_ms) / 1000);
	else if (!phase->total || done > phase->total)
		ht_text_printf(line, "%s", ht_format_bytes((int64_t)done).text);
	else if (!phase->is_series)
		ht_text_printf(line, "%d%%",
			       MIN((int)(100.0 * (double)done / (double)phase->total), 99));
}

/* A line that wrapped could not be erased, so the words give way to the amount. */
static void draw(const struct ht_phase *phase)
{
	struct ht_text words = { 0 }, amount = { 0 };
	ht_text_printf(&words, "%s%s", phase->action, phase->subject ? " " : "");
	if (phase->subject)
		ht_text_append_printable(&words, phase->subject,
					 strnlen(phase->subject, MAX_SUBJECT_BYTES));
	append_amount(phase, &amount);
	size_t taken = amount.length + strlen(": ") + 1;
	if (!words.failed && !amount.failed && taken < display.columns) {
		size_t length = MIN(words.length, display.columns - taken);
		while ((words.bytes[length] & 0xc0) == 0x80)
			length--;
		dprintf(STDERR_FILENO, "\r%.*s: %s" ERASE_REST, (int)length, words.bytes,
			amount.bytes);
		display.is_drawn = true;
	}
	ht_text_deinit(&words);
	ht_text_deinit(&amount);
}

static void erase(void)
{
	if (display.is_drawn)
		dprintf(STDERR_FILENO, "\r" ERASE_REST);
	display.is_drawn = false;
}

static void *keep_drawing(void *unused)
{
	pthread_mutex_lock(&display.lock);
	while (display.is_on) {
		if (now_ms() >= display.due_ms) {
			if (display.phase && !display.is_held)
				draw(display.phase);
			display.due_ms = now_ms() + INTERVAL_MS;
		}
		struct timespec due = { (time_t)(display.due_ms / 1000),
					(long)(display.due_ms % 1000 * HT_NS_IN_MS) };
		pthread_cond_clockwait(&display.stopping, &display.lock, CLOCK_MONOTONIC, &due);
	}
	pthread_mutex_unlock(&display.lock);
	return unused;
}

void ht_progress_start(unsigned columns)
{
	display.columns = columns;
	display.due_ms = now_ms() + DELAY_MS;
	display.is_on = true;
	owns_display = !pthread_create(&display.thread, NULL, keep_drawing, NULL);
}

void ht_progress_stop(void)
{
	if (!owns_display)
		return;
	pthread_mutex_lock(&display.lock);
	erase();
	display.is_on = owns_display = false;
	pthread_mutex_unlock(&display.lock);
	pthread_cond_signal(&display.stopping);
	pthread_join(display.thread, NULL);
}

static void show_phase(struct ht_phase *phase)
{
	pthread_mutex_lock(&display.lock);
	display.phase = phase;
	pthread_mutex_unlock(&display.lock);
}

void ht_phase_begin(struct ht_phase *phase)
{
	if (!owns_display)
		return;
	phase->outer = display.phase;
	phase->start_ms = now_ms();
	show_phase(phase);
}

void ht_phase_end(struct ht_phase *phase)
{
	if (owns_display)
		show_phase(phase->outer);
}

static ssize_t write_through(FILE *out, const char *bytes, size_t length)
{
	return fwrite(bytes, 1, length, out) == length && !fflush(out) ? (ssize_t)length : 0;
}

/* The line comes back if the output pauses, but never in the middle of a line of it. */
static ssize_t write_to_terminal(void *out, const char *bytes, size_t length)
{
	pthread_mutex_lock(&display.lock);
	erase();
	ssize_t written = write_through(out, bytes, length);
	display.is_held = length && bytes[length - 1] != '\n';
	display.due_ms = now_ms() + DELAY_MS;
	pthread_mutex_unlock(&display.lock);
	return written;
}

/* Its reader, such as a pager, may use the terminal from now on. */
static ssize_t write_to_pipe(void *out, const char *bytes, size_t length)
{
	ht_progress_stop();
	return write_through(out, bytes, length);
}

FILE *ht_progress_guard(FILE *out)
{
	struct stat status;
	bool is_terminal = owns_display && isatty(fileno(out));
	bool is_pipe = owns_display && !fstat(fileno(out), &status) &&
		       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
	if (!is_terminal && !is_pipe)
		return out;
	FILE *guard = fopencookie(out, "w",
				  (cookie_io_functions_t){ .write = is_terminal ? write_to_terminal
										: write_to_pipe });
	ht_must(guard && !setvbuf(guard, NULL, is_terminal ? _IOLBF : _IOFBF, BUFSIZ));
	return guard;
}
