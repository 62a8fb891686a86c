#include "analyzer/read/reader.h"

#include <inttypes.h>

#include "analyzer/read/lines.h"
#include "common/format/format.h"
#include "common/format/short_hex.h"

enum {
	BATCH_EVENTS = 512,
	MAX_LOOKAHEAD_BYTES = 64 << 20
};

struct reader {
	struct ht_lines lines;
	struct ht_stack_table *table;
	struct ht_sink *sink;
	struct ht_read_summary *summary;
	uint64_t format;
	HT_ARRAY(uint32_t) strings; /* From the file's numbers to the table's. */
	HT_ARRAY(uint16_t) depths;  /* In frames, for each trace. */
	size_t kind_count;
	uint32_t thread;
	int64_t ms;
	bool needs_coming_tick;
	bool in_command; /* heaptrack writes newlines in arguments as they are. */
	bool has_rss;
	uint64_t closing_line; /* The last line that a whole recording could end with. */
	size_t event_count;
	struct ht_heap_event events[BATCH_EVENTS];
};

static struct ht_error *expected(const char *what)
{
	return ht_error_create("expected %s as a hexadecimal number; the file is damaged", what);
}

HT_ALWAYS_INLINE struct ht_error *read_number(struct ht_cursor *cursor, const char *what,
					      uint64_t most, uint64_t *ret)
{
	if (!ht_cursor_hex(cursor, ret))
		return expected(what);
	if (*ret > most)
		return ht_error_create("%s of 0x%" PRIx64 " is over the limit of 0x%" PRIx64, what,
				       *ret, most);
	return NULL;
}

HT_ALWAYS_INLINE struct ht_error *read_index(struct ht_cursor *cursor, const char *what,
					     size_t count, uint32_t *ret)
{
	uint64_t index = 0;
	bool is_number = ht_cursor_hex(cursor, &index);
	*ret = (uint32_t)index;
	if (ht_likely(is_number && index < count))
		return NULL;
	if (!is_number)
		return expected(what);
	return ht_error_create("%s of 0x%" PRIx64 " is not defined; the file is damaged", what,
			       index);
}

struct ht_error *ht_read_number(struct ht_cursor *cursor, const char *what, uint64_t most,
				uint64_t *ret)
{
	return read_number(cursor, what, most, ret);
}

struct ht_error *ht_read_index(struct ht_cursor *cursor, const char *what, size_t count,
			       uint32_t *ret)
{
	return read_index(cursor, what, count, ret);
}

static struct ht_error *check_room(size_t count)
{
	if (ht_likely(count < HT_MAX_RECORDS))
		return NULL;
	return ht_error_create("more than %u records of one kind", HT_MAX_RECORDS);
}

static struct ht_error *flush_events(struct reader *reader)
{
	size_t count = reader->event_count;
	reader->event_count = 0;
	reader->summary->events += count;
	return count ? reader->sink->events(reader->sink, reader->events, count) : NULL;
}

static struct ht_error *read_event_fields(struct reader *reader, struct ht_cursor *cursor,
					  struct ht_heap_event *event)
{
	uint64_t age = 0;
	uint64_t thread = reader->thread;
	uint64_t flag = 0;
	if (event->is_release)
		ht_cursor_hex(cursor, &age);
	bool has_all = ht_cursor_hex(cursor, &thread);
	uint64_t owner = thread;
	if (has_all && event->is_release)
		has_all = ht_cursor_hex(cursor, &owner) && ht_cursor_hex(cursor, &flag);
	if (ht_unlikely((thread | owner) > UINT32_MAX))
		return ht_error_create("a thread number is over the limit of 32 bits");
	/* Later versions may add fields, but a known one must be a number. */
	if (!has_all && !ht_cursor_at_end(cursor))
		return expected("an age or a thread");
	event->age = age < UINT32_MAX ? (uint32_t)age : UINT32_MAX;
	event->thread = reader->thread = (uint32_t)thread;
	event->owner = (uint32_t)owner;
	event->is_flagged_temporary = flag == 1;
	return NULL;
}

static struct ht_error *read_event(struct reader *reader, struct ht_cursor *cursor, bool is_release)
{
	struct ht_heap_event *event = &reader->events[reader->event_count];
	*event = (struct ht_heap_event){ .thread = reader->thread,
					 .owner = reader->thread,
					 .is_release = is_release };
	struct ht_error *error =
		read_index(cursor, "an allocation index", reader->kind_count, &event->info);
	if (!error && *cursor->at != '\n' && reader->summary->is_heaptrace)
		error = read_event_fields(reader, cursor, event);
	if (ht_unlikely(error))
		return error;
	return ++reader->event_count == BATCH_EVENTS ? flush_events(reader) : NULL;
}

static struct ht_error *too_deep(void)
{
	return ht_error_create("a stack is deeper than the limit of %u frames",
			       HT_MAX_STACK_FRAMES);
}

HT_ALWAYS_INLINE struct ht_error *read_trace(struct reader *reader, struct ht_cursor *cursor)
{
	struct ht_stack_table *table = reader->table;
	struct ht_trace trace;
	struct ht_error *error =
		read_index(cursor, "an address index", table->ips.count, &trace.ip);
	if (!error)
		error = read_index(cursor, "a stack index", table->traces.count, &trace.parent);
	if (error)
		return error;
	uint32_t depth =
		reader->depths.items[trace.parent] + table->ips.items[trace.ip].frame_count;
	if (depth > HT_MAX_STACK_FRAMES)
		return too_deep();
	ht_push(&table->traces, trace);
	ht_push(&reader->depths, (uint16_t)depth);
	return check_room(table->traces.count);
}

HT_ALWAYS_INLINE struct ht_error *read_kind(struct reader *reader, struct ht_cursor *cursor)
{
	uint64_t size = 0;
	uint64_t requested = 0;
	uint32_t trace;
	struct ht_error *error = read_number(cursor, "a size", HT_MAX_AMOUNT, &size);
	if (!error)
		error = read_index(cursor, "a stack index", reader->table->traces.count, &trace);
	if (!error && reader->summary->is_heaptrace && !ht_cursor_at_end(cursor))
		error = read_number(cursor, "a requested size", HT_MAX_AMOUNT, &requested);
	if (error)
		return error;
	reader->sink->allocation_info(reader->sink, (int64_t)size, trace, (int64_t)requested);
	return check_room(++reader->kind_count);
}

static struct ht_error *read_string(struct reader *reader, struct ht_cursor *cursor)
{
	uint64_t length = 0;
	if (reader->format >= HT_FIRST_SIZED_FORMAT && !ht_cursor_hex(cursor, &length))
		return expected("a string's length");
	const char *start = cursor->at;
	/* The line's end counts for more than the length, which an editor does not update. */
	struct ht_slice text = ht_cursor_rest(cursor);
	if (length && length >= (size_t)(cursor->at - start))
		return ht_error_create("a string is shorter than its length; the file is damaged");
	ht_push(&reader->strings, ht_intern_printable(&reader->table->strings, text));
	return check_room(reader->strings.count);
}

static struct ht_error *read_string_index(struct reader *reader, struct ht_cursor *cursor,
					  uint32_t *ret)
{
	struct ht_error *error = read_index(cursor, "a string index", reader->strings.count, ret);
	if (!error)
		*ret = reader->strings.items[*ret];
	return error;
}

static struct ht_error *read_frame(struct reader *reader, struct ht_cursor *cursor)
{
	struct ht_frame frame = { 0 };
	uint64_t line = 0;
	struct ht_error *error = NULL;
	if (!ht_cursor_at_end(cursor))
		error = read_string_index(reader, cursor, &frame.function);
	if (!error && !ht_cursor_at_end(cursor))
		error = read_string_index(reader, cursor, &frame.file);
	if (!error && !ht_cursor_at_end(cursor))
		error = read_number(cursor, "a line number", UINT64_MAX, &line);
	frame.line = line <= INT32_MAX ? (uint32_t)line : 0;
	ht_push(&reader->table->frames, frame);
	return error ? error : check_room(reader->table->frames.count);
}

static struct ht_error *read_ip(struct reader *reader, struct ht_cursor *cursor)
{
	struct ht_ip ip = { .first_frame = (uint32_t)reader->table->frames.count };
	struct ht_error *error = read_number(cursor, "an address", UINT64_MAX, &ip.address);
	if (!error)
		error = read_string_index(reader, cursor, &ip.module);
	while (!error && (!ip.frame_count || !ht_cursor_at_end(cursor)))
		error = ++ip.frame_count > HT_MAX_STACK_FRAMES ? too_deep()
							       : read_frame(reader, cursor);
	if (!error)
		ht_push(&reader->table->ips, ip);
	return error;
}

static struct ht_error *read_tick(struct reader *reader, struct ht_cursor *cursor)
{
	uint64_t ms;
	struct ht_error *error = read_number(cursor, "a time", HT_MAX_AMOUNT >> 16, &ms);
	if (error)
		return error;
	if ((int64_t)ms < reader->ms)
		reader->summary->backward_ticks++;
	else
		reader->ms = (int64_t)ms;
	reader->sink->tick(reader->sink, reader->ms);
	reader->needs_coming_tick = reader->sink->coming_tick != NULL;
	return NULL;
}

static struct ht_error *read_version(struct reader *reader, struct ht_cursor *cursor)
{
	uint64_t tool;
	if (!ht_slice_is(ht_cursor_word(cursor), "v") || !ht_cursor_hex(cursor, &tool))
		return ht_error_create("this is not a heaptrace or heaptrack recording: "
				       "it does not start with a `v` record");
	if (ht_line_has_bare_cr(*cursor))
		return ht_error_create(HT_BARE_CR_MESSAGE);
	reader->format = 1;
	if (!ht_cursor_at_end(cursor) && !ht_cursor_hex(cursor, &reader->format))
		return expected("a format version");
	if (reader->format > HT_FORMAT_VERSION)
		return ht_error_create("format version %" PRIu64 " is newer than the %d that this "
				       "program reads; upgrade heaptrace",
				       reader->format, HT_FORMAT_VERSION);
	if (!reader->format)
		return ht_error_create("format version 0 is too old; use heaptrack_print");
	return NULL;
}

static struct ht_error *read_extension_version(struct reader *reader, struct ht_cursor *cursor)
{
	uint64_t version;
	if (!ht_cursor_hex(cursor, &version))
		return expected("a version");
	if (version > HT_FORMAT_EXTENSION_VERSION)
		return ht_error_create("heaptrace format version %" PRIu64 " is newer than the %d "
				       "that this program reads; upgrade heaptrace",
				       version, HT_FORMAT_EXTENSION_VERSION);
	reader->summary->is_heaptrace = true;
	return NULL;
}

static bool can_end_with(const struct reader *reader, struct ht_slice word)
{
	if (reader->summary->is_heaptrace)
		return ht_slice_is(word, "#end");
	return ht_slice_is(word, "#") || ht_slice_is(word, "c") || ht_slice_is(word, "R");
}

/* The records that are few, and any line that is not laid out as the writers do it. */
static struct ht_error *read_rare_record(struct reader *reader, struct ht_cursor *cursor)
{
	struct ht_read_summary *summary = reader->summary;
	if (ht_cursor_at_end(cursor) || (!reader->format && *cursor->at == '#')) {
		reader->closing_line += reader->closing_line == summary->lines - 1;
		return NULL;
	}
	if (!reader->format)
		return read_version(reader, cursor);

	struct ht_slice word = ht_cursor_word(cursor);
	char letter = word.length == 1 || word.bytes[0] == '#' ? word.bytes[0] : '?';
	if (reader->in_command && !(letter && strchr("ISAsiatcR#", letter)))
		return NULL;
	reader->in_command = letter == 'X' && !summary->is_heaptrace;
	reader->has_rss |= letter == 'R';
	if (can_end_with(reader, word))
		reader->closing_line = summary->lines;

	struct ht_error *error;
	switch (letter) {
	case '+':
	case '-':
		return read_event(reader, cursor, letter == '-');
	case 't':
		return read_trace(reader, cursor);
	case 'a':
		return read_kind(reader, cursor);
	case 's':
		return read_string(reader, cursor);
	case 'i':
		return read_ip(reader, cursor);
	case 'c':
		error = flush_events(reader);
		return error ? error : read_tick(reader, cursor);
	case 'v':
		return ht_error_create("a second recording starts here; pass each as its own file");
	case 'x':
	case 'm':
		return ht_error_create("a record of a raw stream, in an interpreted recording");
	case '#':
	case 'X':
	case 'I':
	case 'S':
	case 'A':
	case 'R':
		if (ht_slice_is(word, "#heaptrace"))
			return read_extension_version(reader, cursor);
		error = flush_events(reader);
		return error ? error : reader->sink->record(reader->sink, word, cursor);
	default:
		if (!summary->unknown_lines++)
			summary->first_unknown_line = summary->lines;
		return NULL;
	}
}

/* Takes a number that one space or the newline ends, as the writers put them. */
HT_ALWAYS_INLINE bool take_usual(const char **at, uint32_t *ret)
{
	size_t digits = ht_short_hex(*at + 1, ret);
	*at += 1 + digits;
	return digits && (**at == ' ' || **at == '\n');
}

/*
 * Most of a recording is runs of events. This takes those of the usual form, and returns the first
 * line that is anything else, for the general code to read or refuse.
 */
static const char *read_usual_events(struct reader *reader, const char *line, const char *end)
{
	struct ht_heap_event *first = &reader->events[reader->event_count];
	struct ht_heap_event *event = first;
	const struct ht_heap_event *last_free = &reader->events[BATCH_EVENTS - 1];
	size_t kind_count = reader->kind_count;
	uint32_t thread = reader->thread;
	for (; line < end && event < last_free; event++) {
		const char *at = line + 1;
		uint32_t kind;
		uint32_t age = 0;
		uint32_t next_thread = thread;
		bool is_release = *line == '-';
		if (((*line - '+') & ~('-' - '+')) || *at != ' ' || !take_usual(&at, &kind) ||
		    kind >= kind_count)
			break;
		if (*at == ' ' &&
		    (!reader->summary->is_heaptrace || (is_release && !take_usual(&at, &age)) ||
		     (*at == ' ' && !take_usual(&at, &next_thread))))
			break;
		uint32_t owner = next_thread;
		if (*at == ' ' && (!is_release || !take_usual(&at, &owner) || *at == ' '))
			break;
		thread = next_thread;
		*event = (struct ht_heap_event){ kind, thread, owner, age,
						 .is_release = is_release };
		line = at + 1;
	}
	reader->thread = thread;
	reader->event_count += (size_t)(event - first);
	reader->summary->lines += (size_t)(event - first);
	return line;
}

/* Reads the buffered lines, or up to where the sink must be told of the coming tick. */
static struct ht_error *read_lines(struct reader *reader)
{
	const char *buffer = reader->lines.buffer.bytes;
	const char *end = buffer + reader->lines.whole;
	const char *at = buffer + reader->lines.at;
	struct ht_error *error = NULL;
	while (!error && !reader->needs_coming_tick &&
	       (at = read_usual_events(reader, at, end)) < end) {
		reader->summary->lines++;
		struct ht_cursor fields = { at + 1 };
		bool is_usual = *at != '\n' && at[1] == ' ' && reader->kind_count;
		if (is_usual && *at == 't') {
			error = read_trace(reader, &fields);
		} else if (is_usual && *at == 'a') {
			error = read_kind(reader, &fields);
		} else {
			/* A cursor of its own lets the other stay in a register. */
			struct ht_cursor line = { at };
			error = read_rare_record(reader, &line);
			fields = line;
		}
		at = (ht_likely(*fields.at == '\n') ? fields.at : rawmemchr(fields.at, '\n'));
		at++;
	}
	reader->lines.at = (size_t)(at - buffer);
	return error;
}

/* Hides a last line that has no newline: `+ 1` may be what is left of `+ 1a`. */
static struct ht_error *fill(struct reader *reader)
{
	struct ht_lines *lines = &reader->lines;
	size_t buffered = lines->whole - lines->at;
	if (lines->ended)
		return NULL;
	struct ht_error *error = ht_lines_fill(lines);
	if (error || !lines->is_unterminated || !reader->format)
		return error;
	struct ht_cursor last = { lines->buffer.bytes + buffered };
	struct ht_slice text = ht_cursor_rest(&last);
	bool is_closing = ht_slice_is(text, "#end exit") || ht_slice_is(text, "#end exec") ||
			  ht_slice_is(text, "#end detach") || ht_slice_is(text, "#end killed") ||
			  !strncmp(text.bytes, "# ips:", strlen("# ips:"));
	if (text.length && !is_closing) {
		lines->whole = buffered;
		reader->summary->cut = "it ends in the middle of a line";
	}
	return NULL;
}

static struct ht_error *announce_coming_tick(struct reader *reader)
{
	struct ht_lines *lines = &reader->lines;
	int64_t ms = HT_NO_TICK;
	for (size_t ahead = 0; ms == HT_NO_TICK;) {
		if (lines->at + ahead == lines->whole) {
			if (lines->ended || ahead > MAX_LOOKAHEAD_BYTES)
				break;
			struct ht_error *error = fill(reader);
			if (error)
				return error;
			continue;
		}
		const char *line = lines->buffer.bytes + lines->at + ahead;
		struct ht_cursor cursor = { line };
		uint64_t value;
		if (ht_slice_is(ht_cursor_word(&cursor), "c") && ht_cursor_hex(&cursor, &value))
			ms = (int64_t)(value & INT64_MAX);
		ahead += (size_t)((const char *)rawmemchr(cursor.at, '\n') + 1 - line);
	}
	reader->sink->coming_tick(reader->sink, ms);
	reader->needs_coming_tick = false;
	return NULL;
}

static struct ht_error *read_all(struct reader *reader)
{
	struct ht_lines *lines = &reader->lines;
	struct ht_error *error = NULL;
	while (!error && !(lines->ended && lines->at == lines->whole)) {
		if (lines->at == lines->whole) {
			error = fill(reader);
			reader->summary->lines += error != NULL;
		} else if (reader->needs_coming_tick) {
			error = announce_coming_tick(reader);
		} else {
			error = read_lines(reader);
		}
	}
	return error ? error : flush_events(reader);
}

struct ht_error *ht_read_recording(struct ht_source *source, struct ht_stack_table *table,
				   struct ht_sink *sink, struct ht_read_summary *summary)
{
	struct reader reader = { .lines.source = source,
				 .table = table,
				 .sink = sink,
				 .summary = summary,
				 .thread = 1,
				 .needs_coming_tick = sink->coming_tick != NULL };
	*summary = (struct ht_read_summary){ 0 };
	ht_push(&reader.strings, 0);
	ht_push(&reader.depths, 0);
	struct ht_error *error = read_all(&reader);
	if (!error && !reader.format)
		error = ht_error_create(summary->lines ? "there is no record in the file"
						       : "the file is empty");

	/* heaptrack has no end marker, but a run that it timed ends with a time and a comment. */
	if (!summary->cut && reader.closing_line != summary->lines &&
	    (summary->is_heaptrace || reader.has_rss || !reader.kind_count))
		summary->cut = "it has no closing record";
	ht_lines_deinit(&reader.lines);
	free(reader.strings.items);
	free(reader.depths.items);
	return error;
}
