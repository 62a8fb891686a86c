#include "analyzer/read/reader.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/read/lines.h"
#include "common/format/boundaries.h"
#include "common/format/markers.h"

enum {
	BATCH_EVENTS = 512,
	MAX_LOOKAHEAD_BYTES = 64 << 20
};

struct recording_reader {
	struct ht_lines lines;
	struct ht_decoder decoder; /* Its format is 0 until the `v` record has been read. */
	struct ht_stack_table *table;
	struct ht_joiner *joiner; /* May be NULL. */
	struct ht_sink *sink;
	struct ht_read_summary *summary;
	HT_ARRAY(uint32_t) strings; /* From the file's numbers to the table's. */
	HT_ARRAY(uint16_t) depths;  /* In frames, for each trace. */
	int64_t ms;
	int64_t part_start_ms;
	bool is_known_ip; /* This and the next: an earlier part has defined the last one. */
	bool is_known_info;
	bool needs_coming_tick;
	bool in_command; /* The coming lines may be more of heaptrack's `X` record. */
	bool has_rss;
	bool is_next_ip_inferred;
	uint64_t closing_line; /* The last line that a complete recording could end with. */
	size_t event_count;
	struct ht_heap_event events[BATCH_EVENTS]; /* Not yet passed to the sink. */
};

static bool has_allocation_info(const struct recording_reader *reader)
{
	return reader->decoder.next_index[HT_SERIES_ALLOCATION_INFOS] != 0;
}

static struct ht_error *flush_events(struct recording_reader *reader)
{
	size_t count = reader->event_count;
	reader->event_count = 0;
	reader->summary->events += reader->summary->is_restating ? 0 : count;
	if (reader->joiner)
		ht_joiner_renumber_events(reader->joiner, reader->events, count);
	return count ? reader->sink->events(reader->sink, reader->events, count) : NULL;
}

static struct ht_error *add_event(struct recording_reader *reader, const struct ht_record *record)
{
	reader->events[reader->event_count] = ht_heap_event_of(record);
	return ++reader->event_count == BATCH_EVENTS ? flush_events(reader) : NULL;
}

HT_ALWAYS_INLINE struct ht_error *add_trace(struct recording_reader *reader,
					    const struct ht_trace_record *trace)
{
	struct ht_stack_table *table = reader->table;
	struct ht_trace added = { (uint32_t)trace->ip, (uint32_t)trace->parent };
	bool is_new = ht_likely(!reader->joiner) || ht_joiner_add_trace(reader->joiner, &added);
	uint32_t depth =
		reader->depths.items[trace->parent] + table->ips.items[added.ip].frame_count;
	if (depth > HT_MAX_STACK_FRAMES)
		return ht_stack_too_deep();
	if (is_new)
		ht_push(&table->traces, added);
	ht_push(&reader->depths, (uint16_t)depth);
	return NULL;
}

HT_ALWAYS_INLINE void add_allocation_info(struct recording_reader *reader,
					  struct ht_allocation_info_record info)
{
	if (ht_unlikely(reader->joiner)) {
		struct ht_allocation_info_record joined = info;
		if (!reader->joiner->known_infos.count) /* Number 0 stays unused. */
			reader->sink->allocation_info(reader->sink, 0, 0, 0);
		if ((reader->is_known_info = !ht_joiner_add_info(reader->joiner, &joined)))
			return;
		info.trace = joined.trace;
	}
	reader->sink->allocation_info(reader->sink, (int64_t)info.size, (uint32_t)info.trace,
				      (int64_t)info.requested);
}

static struct ht_error *add_ip(struct recording_reader *reader, const struct ht_ip_record *record)
{
	struct ht_stack_table *table = reader->table;
	const uint32_t *strings = reader->strings.items;
	size_t first = table->frames.count;
	for (size_t i = 0; i < record->frames.count; i++) {
		const struct ht_frame_fields *frame = &record->frames.items[i];
		ht_push(&table->frames, (struct ht_frame){ .function = strings[frame->function],
							   .file = strings[frame->file],
							   .line = (uint32_t)frame->line });
	}
	if (!record->frames.count)
		ht_push(&table->frames, (struct ht_frame){ 0 });
	struct ht_frame *innermost = &table->frames.items[first];
	innermost->is_inferred = reader->is_next_ip_inferred && innermost->file;
	reader->is_next_ip_inferred = false;
	bool is_marker =
		record->address < HT_MARKER_COUNT && !record->module && innermost->function;
	ht_push(&table->ips,
		(struct ht_ip){ .address = record->address,
				.module = strings[record->module],
				.first_frame = (uint32_t)first,
				.frame_count = (uint32_t)(table->frames.count - first),
				.is_generated = record->address && !record->module && !is_marker,
				.marker = is_marker ? (uint8_t)(record->address + 1) : 0 });
	reader->is_known_ip = reader->joiner && !ht_joiner_add_ip(reader->joiner, table);
	return ht_check_record_count(table->frames.count);
}

static void add_late_name(struct ht_stack_table *table, const struct ht_late_name_record *record)
{
	struct ht_frame *frame = &table->frames.items[table->ips.items[record->ip].first_frame];
	if (record->ip && !frame->function)
		frame->function = ht_intern_printable(&table->strings, record->function);
}

static void add_build(struct ht_stack_table *table, const struct ht_module_record *module)
{
	const struct ht_module_identity *identity = &module->identity;
	uint64_t sizes[] = { module->end - module->start, identity->load_size };
	uint64_t hash = identity->build_id_size ? ht_hash_bytes((const char *)identity->build_id,
								identity->build_id_size)
						: ht_hash_bytes((const char *)sizes, sizeof(sizes));
	uint32_t path = ht_intern_printable(&table->strings, module->path);
	HT_AUTO_FREE char *name = ht_copy_string(ht_base_name(ht_string(&table->strings, path)));
	ht_map_put(&table->builds, ht_intern_string(&table->strings, name),
		   2 + 2 * (hash % (HT_SEVERAL_BUILDS / 4)) + (identity->build_id_size != 0));
}

static void add_tick(struct recording_reader *reader, int64_t ms)
{
	if (ms < reader->ms)
		reader->summary->backward_ticks++;
	else
		reader->ms = ms;
	reader->sink->tick(reader->sink, reader->ms);
	reader->needs_coming_tick = reader->sink->coming_tick != NULL;
}

static struct ht_error *accept_extensions(struct recording_reader *reader, uint64_t version)
{
	if (version > HT_FORMAT_EXTENSION_VERSION)
		return ht_error_create("heaptrace format version %" PRIu64 " is newer than the %d "
				       "that this program reads; upgrade heaptrace",
				       version, HT_FORMAT_EXTENSION_VERSION);
	reader->summary->is_heaptrace = reader->decoder.is_heaptrace = true;
	return NULL;
}

static struct ht_error *add_record(struct recording_reader *reader, const struct ht_record *record)
{
	switch (record->type) {
	case HT_RECORD_ALLOCATION:
	case HT_RECORD_RELEASE:
		return add_event(reader, record);
	case HT_RECORD_TRACE:
		return add_trace(reader, &record->trace);
	case HT_RECORD_ALLOCATION_INFO:
		add_allocation_info(reader, record->allocation_info);
		return NULL;
	case HT_RECORD_STRING:
		ht_push(&reader->strings,
			ht_intern_printable(&reader->table->strings, record->string));
		return NULL;
	case HT_RECORD_MODULE:
		add_build(reader->table, &record->module);
		return NULL;
	case HT_RECORD_INFERRED:
		reader->is_next_ip_inferred = true;
		return NULL;
	case HT_RECORD_IP:
		return add_ip(reader, &record->ip);
	case HT_RECORD_LATE_NAME:
		add_late_name(reader->table, &record->late_name);
		return NULL;
	case HT_RECORD_TIME:
		add_tick(reader, reader->part_start_ms + (int64_t)record->time_ms);
		return NULL;
	case HT_RECORD_EXTENSIONS:
		return accept_extensions(reader, record->extensions_version);
	case HT_RECORD_PART:
		if (has_allocation_info(reader))
			return ht_error_create(
				"#part comes after the first `a`; the file is damaged");
		reader->ms = reader->part_start_ms = (int64_t)record->part.start_ms;
		reader->summary->is_restating = record->part.number > 1;
		break;
	case HT_RECORD_RESTATED:
		reader->summary->is_restating = false;
		break;
	case HT_RECORD_ALIAS:
		if (reader->is_known_ip)
			return NULL;
		break;
	case HT_RECORD_REALLOC:
		if (reader->is_known_info)
			return NULL;
		break;
	case HT_RECORD_USAGE:
		if (!record->usage.area)
			return ht_error_create("areas count from 1; the file is damaged");
		break;
	default:
		break;
	}
	return reader->sink->other_record(reader->sink, record);
}

/* Reads the first record, which must be `v`. */
static struct ht_error *read_version(struct recording_reader *reader, enum ht_record_type type,
				     struct ht_cursor *fields)
{
	struct ht_decoder *decoder = &reader->decoder;
	struct ht_cursor after_tool = *fields;
	ht_cursor_word(&after_tool);
	struct ht_record record;
	struct ht_error *error =
		type == HT_RECORD_VERSION ? ht_record_decode(decoder, type, fields, &record) : NULL;
	bool is_recording = type == HT_RECORD_VERSION && decoder->sound_fields;
	if (!is_recording || ht_line_has_bare_cr(after_tool)) {
		ht_error_destroy(error);
		return is_recording
			       ? ht_error_create(HT_BARE_CR_MESSAGE)
			       : ht_error_create("this is not a heaptrace or heaptrack recording: "
						 "it does not start with a `v` record");
	}
	if (error)
		return error;
	decoder->format = record.version.format;
	if (decoder->format > HT_FORMAT_VERSION)
		return ht_error_create("format version %" PRIu64 " is newer than the %d that this "
				       "program reads; upgrade heaptrace",
				       decoder->format, HT_FORMAT_VERSION);
	if (decoder->format < HT_OLDEST_FORMAT)
		return ht_error_create("format version 0 is too old; use heaptrack_print");
	return NULL;
}

/* Whether the sink must have all earlier events first. Definitions need not break up a batch. */
static bool ends_batch(enum ht_record_type type)
{
	switch (type) {
	case HT_RECORD_ALLOCATION:
	case HT_RECORD_RELEASE:
	case HT_RECORD_ALLOCATION_INFO:
	case HT_RECORD_REALLOC:
	case HT_RECORD_TRACE:
	case HT_RECORD_STRING:
	case HT_RECORD_INFERRED:
	case HT_RECORD_IP:
	case HT_RECORD_ALIAS:
	case HT_RECORD_EXTENSIONS:
		return false;
	default:
		return true;
	}
}

static struct ht_error *read_record(struct recording_reader *reader, enum ht_record_type type,
				    struct ht_cursor *fields)
{
	if (type == HT_RECORD_VERSION)
		return ht_error_create("a second recording starts here; pass each as its own file");
	if (ht_record_is_raw(type))
		return ht_error_create("a record of a raw stream, in an interpreted recording");
	struct ht_error *error = ends_batch(type) ? flush_events(reader) : NULL;
	if (error)
		return error;

	switch (type) {
	case HT_RECORD_UNKNOWN: /* A comment, or an extension of a later version. */
	case HT_RECORD_UNLOAD:	/* These two matter only for naming, which is done by now. */
	case HT_RECORD_UNNAMED:
		return NULL;
	case HT_RECORD_SAMPLE:
		if (has_allocation_info(reader))
			return ht_error_create(
				"#sample comes after the first `a`; the file is damaged");
		break;
	case HT_RECORD_SUPPRESSION:
		ht_skip_suppression_length(fields);
		break;
	default:
		break;
	}
	struct ht_record record;
	error = ht_record_decode(&reader->decoder, type, fields, &record);
	if (!error && reader->joiner && ends_batch(type))
		ht_joiner_renumber(reader->joiner, &record);
	return error ? error : add_record(reader, &record);
}

/* Reads any line, and is used for those that the inline decoders leave. */
static struct ht_error *read_line(struct recording_reader *reader, struct ht_cursor *line)
{
	struct ht_read_summary *summary = reader->summary;
	struct ht_decoder *decoder = &reader->decoder;
	struct ht_slice tag = ht_cursor_word(line);
	if (!tag.length || (!decoder->format && ht_tag_is_comment(tag))) {
		/* A complete recording stays complete if blank lines follow. */
		reader->closing_line += reader->closing_line == summary->lines - 1;
		return NULL;
	}
	enum ht_record_type type = ht_record_type_of(decoder, tag);
	if (!decoder->format)
		return read_version(reader, type, line);

	if (reader->in_command && !ht_tag_can_follow_command(type, tag))
		return NULL;
	reader->in_command = type == HT_RECORD_COMMAND && !summary->is_heaptrace;
	reader->has_rss |= type == HT_RECORD_RSS;
	if (ht_can_end_recording(decoder, type, tag))
		reader->closing_line = summary->lines;
	if (type != HT_RECORD_UNKNOWN || ht_tag_is_comment(tag))
		return read_record(reader, type, line);
	if (!summary->unknown_lines++)
		summary->first_unknown_line = summary->lines;
	return NULL;
}

/*
 * Takes a run of events and returns the line after it. The batch's last slot stays free, so that
 * the event which fills it goes through add_event(), which passes the batch on.
 */
static const char *read_events(struct recording_reader *reader, const char *line, const char *end)
{
	struct ht_heap_event *first = &reader->events[reader->event_count];
	size_t count = (size_t)(ht_decode_events(&reader->decoder, &line, end, first,
						 &reader->events[BATCH_EVENTS - 1]) -
				first);
	reader->event_count += count;
	reader->summary->lines += count;
	return line;
}

/* Reads the buffered lines, or up to where the sink must be told of the coming tick. */
static struct ht_error *read_lines(struct recording_reader *reader)
{
	const char *buffer = reader->lines.buffer.bytes;
	const char *end = buffer + reader->lines.whole;
	const char *at = buffer + reader->lines.at;
	struct ht_decoder *decoder = &reader->decoder;
	struct ht_error *error = NULL;
	while (!error && !reader->needs_coming_tick && (at = read_events(reader, at, end)) < end) {
		reader->summary->lines++;
		/*
		 * Until the first `a`, a line may be part of the header, which read_line() knows.
		 */
		bool is_past_header = has_allocation_info(reader);
		struct ht_trace_record trace;
		struct ht_allocation_info_record info;
		const char *rest;
		if (is_past_header && (rest = ht_decode_trace(decoder, at, &trace))) {
			error = add_trace(reader, &trace);
		} else if (is_past_header &&
			   (rest = ht_decode_allocation_info(decoder, at, &info))) {
			add_allocation_info(reader, info);
		} else {
			struct ht_cursor line = { at };
			error = read_line(reader, &line);
			rest = line.at;
		}
		at = ht_likely(*rest == '\n') ? rest : rawmemchr(rest, '\n');
		at++;
	}
	reader->lines.at = (size_t)(at - buffer);
	return error;
}

/* Buffers more lines, but hides a last one that lacks its newline and so may be cut. */
static struct ht_error *fill(struct recording_reader *reader)
{
	struct ht_lines *lines = &reader->lines;
	size_t buffered = lines->whole - lines->at;
	if (lines->ended)
		return NULL;
	struct ht_error *error = ht_lines_fill(lines);
	if (error || !lines->is_unterminated || !reader->decoder.format)
		return error;
	struct ht_cursor last = { lines->buffer.bytes + buffered };
	struct ht_slice text = ht_cursor_rest(&last);
	if (text.length && !ht_is_closing_line(text)) {
		lines->whole = buffered;
		reader->summary->cut = "it ends in the middle of a line";
	}
	return NULL;
}

/* Looks ahead for the next `c` record, and consumes nothing. */
static struct ht_error *announce_coming_tick(struct recording_reader *reader)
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
		uint64_t time;
		if (ht_peek_time(&cursor, &time))
			ms = reader->part_start_ms + (int64_t)MIN(time, HT_MAX_AMOUNT);
		ahead += (size_t)((const char *)rawmemchr(cursor.at, '\n') + 1 - line);
	}
	reader->sink->coming_tick(reader->sink, ms);
	reader->needs_coming_tick = false;
	return NULL;
}

static struct ht_error *read_all(struct recording_reader *reader)
{
	struct ht_lines *lines = &reader->lines;
	struct ht_error *error = NULL;
	while (!error && !(lines->ended && lines->at == lines->whole)) {
		if (lines->at == lines->whole) {
			error = reader->sink->is_prompt ? flush_events(reader) : NULL;
			error = error ? error : fill(reader);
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
				   struct ht_joiner *joiner, struct ht_sink *sink,
				   struct ht_read_summary *summary)
{
	struct recording_reader reader = { .lines.source = source,
					   .table = table,
					   .joiner = joiner,
					   .sink = sink,
					   .summary = summary,
					   .needs_coming_tick = sink->coming_tick != NULL };
	summary->lines = 0;
	summary->cut = NULL;
	summary->is_heaptrace = summary->is_restating = false;
	if (joiner)
		ht_joiner_begin_part(joiner);
	ht_decoder_init(&reader.decoder, false);
	ht_push(&reader.strings, 0);
	ht_push(&reader.depths, 0);
	struct ht_error *error = read_all(&reader);
	if (!error && !reader.decoder.format)
		error = ht_error_create(summary->lines ? "there is no record in the file"
						       : "the file is empty");

	/* A heaptrack file with allocations but no `R` was not timed, and may end with any line. */
	if (!summary->cut && reader.closing_line != summary->lines &&
	    (summary->is_heaptrace || reader.has_rss || !has_allocation_info(&reader)))
		summary->cut = "it has no closing record";
	ht_lines_deinit(&reader.lines);
	ht_decoder_deinit(&reader.decoder);
	free(reader.strings.items);
	free(reader.depths.items);
	return error;
}
