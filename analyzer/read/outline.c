#include "analyzer/read/outline.h"

#include <sys/param.h>

#include "analyzer/base/progress.h"
#include "analyzer/read/lines.h"
#include "common/format/decode_hot.h"

static struct ht_lines open_lines(int fd, struct ht_file_status *status)
{
	lseek(fd, 0, SEEK_SET);
	return (struct ht_lines){ .source = ht_source_as_utf8(ht_source_from_fd(fd, status)) };
}

/* The replay reports an error, if the file is one that it reads. */
static void close_lines(struct ht_lines *lines, struct ht_error *error)
{
	ht_error_destroy(error);
	lines->source->destroy(lines->source);
	ht_lines_deinit(lines);
}

/* Returns false once the header is over, or the text is no recording. */
static bool read_header_line(struct ht_decoder *decoder, struct ht_cursor line,
			     struct ht_file_header *header)
{
	enum ht_record_type type = ht_record_type_of(decoder, ht_cursor_word(&line));
	if (!decoder->format) {
		decoder->format = HT_FORMAT_VERSION;
		return type == HT_RECORD_VERSION;
	}
	/* Older versions wrote `#clock` after the command. */
	if (type != HT_RECORD_PROCESS && type != HT_RECORD_RUN && type != HT_RECORD_CLOCK &&
	    type != HT_RECORD_DATE && type != HT_RECORD_PART)
		return !header->clock_ns && type != HT_RECORD_TIME && type != HT_RECORD_ALLOCATION;
	struct ht_record record;
	struct ht_error *error = ht_record_decode(decoder, type, &line, &record);
	if (error) {
		ht_error_destroy(error);
		return false;
	}
	if (type == HT_RECORD_PROCESS) {
		header->pid = record.process.pid;
	} else if (type == HT_RECORD_RUN) {
		header->run_id = record.run_id;
	} else if (type == HT_RECORD_CLOCK) {
		header->clock_ns = (int64_t)record.clock_ns;
	} else if (type == HT_RECORD_DATE) {
		header->date_ms = (int64_t)record.date_ms;
	} else {
		header->part = record.part.number;
		header->start_ms = (int64_t)record.part.start_ms;
	}
	return true;
}

struct ht_file_header ht_read_header(int fd)
{
	struct ht_file_header header = { 0 };
	struct ht_file_status status = { 0 };
	struct ht_lines lines = open_lines(fd, &status);
	struct ht_decoder decoder;
	ht_decoder_init(&decoder, false);
	struct ht_cursor line;
	struct ht_error *error;
	while (!(error = ht_lines_next(&lines, &line)) && line.at &&
	       read_header_line(&decoder, line, &header))
		continue;
	ht_decoder_deinit(&decoder);
	close_lines(&lines, error);
	return header;
}

/* The next line from *at on that begins with this byte, or NULL. It advances *at. */
static const char *find_line(const char *start, const char **at, const char *end, char first)
{
	for (const char *found; (found = memchr(*at, first, (size_t)(end - *at)));) {
		*at = found + 1;
		if (found == start || found[-1] == '\n')
			return found;
	}
	return NULL;
}

static void find_marks(const char *start, const char *end, const char *const *marks, size_t count,
		       bool *has_mark)
{
	for (const char *at = start, *line; count && (line = find_line(start, &at, end, '#'));) {
		struct ht_cursor cursor = { line };
		if (!ht_slice_is(ht_cursor_word(&cursor), ht_record_layouts[HT_RECORD_MARK].tag))
			continue;
		struct ht_slice name = ht_cursor_rest(&cursor);
		for (size_t i = 0; i < count; i++)
			has_mark[i] |= ht_slice_is(name, marks[i]);
	}
}

/* It searches backwards, so that it looks at few lines. */
static void find_last_tick(const char *start, const char *end, uint64_t *ms)
{
	for (uint64_t time; (end = memrchr(start, 'c', (size_t)(end - start)));) {
		if ((end == start || end[-1] == '\n') &&
		    ht_peek_time(&(struct ht_cursor){ end }, &time)) {
			*ms = MAX(*ms, MIN(time, HT_MAX_AMOUNT));
			return;
		}
	}
}

int64_t ht_read_last_tick(int fd, const char *const *marks, size_t count, bool *has_mark)
{
	struct ht_file_status status = { 0 };
	struct ht_lines lines = open_lines(fd, &status);
	struct ht_error *error;
	uint64_t ms = 0;
	HT_PHASE(.action = "looking for the end of the recording", .done = &status.bytes_read);
	for (; !(error = ht_lines_fill(&lines)) && lines.whole; lines.at = lines.whole) {
		const char *start = lines.buffer.bytes, *end = start + lines.whole;
		find_last_tick(start, end, &ms);
		find_marks(start, end, marks, count, has_mark);
	}
	close_lines(&lines, error);
	return (int64_t)ms;
}
