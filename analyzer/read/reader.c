#include "analyzer/read/reader.h"

#include <inttypes.h>
#include <sys/param.h>

#include "analyzer/read/blocks.h"
#include "analyzer/read/lines.h"
#include "common/format/boundaries.h"
#include "common/format/markers.h"

enum {
	BATCH_EVENTS = 512,
	LINES_PREFETCHED = 128, /* They were written by another core. */
	MAX_LOOKAHEAD_BYTES = 64 << 20,
	MAX_SPLIT_LOOKAHEAD_BYTES = 4 << 20
};

struct recording_reader {
	struct ht_block_reader *supply;
	struct ht_block_list blocks; /* There are several only after a look ahead. */
	size_t next_line;	     /* In the first of them. */
	size_t found_line;	     /* The last of its lines whose text was wanted, */
	size_t found_offset;	     /* and where that is. */
	bool has_last_block;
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

/* Takes a run of sound events, as far as the batch has room, and returns the line after it. */
HT_ALWAYS_INLINE const struct ht_split_line *take_events(struct recording_reader *reader,
							 const struct ht_split_line *line,
							 const struct ht_split_line *end)
{
	struct ht_decoder *decoder = &reader->decoder;
	const struct ht_split_line *first = line;
	struct ht_heap_event *event = &reader->events[reader->event_count];
	end = line + MIN((size_t)(end - line), BATCH_EVENTS - reader->event_count);
	_Static_assert(HT_RELEASE_BIT >> HT_SIMPLE_BITS == HT_LINE_RELEASE,
		       "a first field is a key");
	/* With that bit cleared, a line of another kind looks like too large an info. */
	uint32_t info_count =
		(uint32_t)MIN(decoder->next_index[HT_SERIES_ALLOCATION_INFOS], 1 << HT_SIMPLE_BITS);
	uint32_t thread = decoder->thread;
	for (; line < end && (line->fields[0] & ~HT_RELEASE_BIT) < info_count; line++, event++) {
		__builtin_prefetch(line + LINES_PREFETCHED);
		thread = ht_field_or(line->fields[2], thread);
		event->key = line->fields[0];
		event->age = line->fields[1] & ~HT_NO_FIELD;
		event->is_flagged_temporary = false;
		event->thread = thread;
		event->owner = ht_field_or(line->fields[3], thread);
	}
	size_t count = (size_t)(line - first);
	reader->event_count += count;
	if (ht_likely(decoder->is_heaptrace)) {
		decoder->thread = thread;
		return line;
	}
	/* heaptrack's events have one field, and any others are ignored. */
	for (struct ht_heap_event *taken = event - count; taken < event; taken++) {
		taken->age = 0;
		taken->thread = taken->owner = decoder->thread;
	}
	return line;
}

/* Counts one more record of a series, unless that would be too many. */
static bool count_record(struct ht_decoder *decoder, enum ht_series series)
{
	if (ht_unlikely(decoder->next_index[series] >= HT_MAX_RECORDS - 1))
		return false;
	decoder->next_index[series]++;
	return true;
}

/* Takes a sound `t` or `a`, and returns false for any other line. */
HT_ALWAYS_INLINE bool take_definition(struct recording_reader *reader,
				      const struct ht_split_line *line, struct ht_error **error)
{
	struct ht_decoder *decoder = &reader->decoder;
	uint32_t first = ht_first_field(line), trace = line->fields[1];
	/* Until the first `a`, a line may be part of the header, which read_line() knows. */
	if (!has_allocation_info(reader) || trace >= decoder->next_index[HT_SERIES_TRACES])
		return false;
	if (ht_line_kind(line) == HT_LINE_TRACE && first < decoder->next_index[HT_SERIES_IPS] &&
	    count_record(decoder, HT_SERIES_TRACES)) {
		*error = add_trace(reader, &(struct ht_trace_record){ first, trace });
		return true;
	}
	if (ht_line_kind(line) != HT_LINE_ALLOCATION_INFO ||
	    !count_record(decoder, HT_SERIES_ALLOCATION_INFOS))
		return false;
	uint32_t requested = decoder->is_heaptrace ? ht_field_or(line->fields[2], 0) : 0;
	add_allocation_info(reader, (struct ht_allocation_info_record){ first, trace, requested });
	return true;
}

/* The text of a simple line is seldom needed, and is found by counting from the last that was. */
static struct ht_cursor text_of_line(struct recording_reader *reader, size_t number)
{
	const struct ht_text_block *block = reader->blocks.first;
	const struct ht_split_line *line = &block->lines.items[number];
	if (ht_line_kind(line) == HT_LINE_OTHER) {
		reader->found_line = number;
		reader->found_offset = line->fields[1];
	}
	for (; reader->found_line < number; reader->found_line++)
		reader->found_offset = ht_next_line(block->text.bytes, reader->found_offset);
	return (struct ht_cursor){ block->text.bytes + reader->found_offset };
}

/* Reads the rest of the first block, or up to where the sink must be told of the coming tick. */
static struct ht_error *read_lines(struct recording_reader *reader)
{
	const struct ht_split_lines *lines = &reader->blocks.first->lines;
	const struct ht_split_line *line = lines->items + reader->next_line;
	const struct ht_split_line *end = lines->items + lines->count;
	uint64_t lines_before = reader->summary->lines - reader->next_line;
	struct ht_error *error = NULL;
	while (!error && !reader->needs_coming_tick && line < end) {
		const struct ht_split_line *first = line;
		if (ht_line_kind(line) % HT_LINE_RELEASE == HT_LINE_ALLOCATION &&
		    (line = take_events(reader, line, end)) != first) {
			error = reader->event_count == BATCH_EVENTS ? flush_events(reader) : NULL;
		} else if (!take_definition(reader, line++, &error)) {
			size_t number = (size_t)(first - lines->items);
			struct ht_cursor text = text_of_line(reader, number);
			reader->summary->lines = lines_before + number + 1;
			error = read_line(reader, &text);
		}
	}
	reader->next_line = (size_t)(line - lines->items);
	reader->summary->lines = lines_before + reader->next_line;
	return error;
}

/* Appends a block, but hides a last line that lacks its newline and so may be cut. */
static struct ht_error *fetch_block(struct recording_reader *reader)
{
	struct ht_text_block *block;
	struct ht_error *error = ht_block_reader_next(reader->supply, &block);
	if (error)
		return error;
	ht_block_list_append(&reader->blocks, block);
	reader->has_last_block = block->is_last;
	struct ht_text_sink *copy = reader->sink->copy;
	if (copy)
		error = copy->take(copy, block->text.bytes,
				   block->text.length - block->is_unterminated);
	if (block->is_unterminated && reader->decoder.format) {
		struct ht_slice text = ht_cursor_rest(&(struct ht_cursor){ block->text.bytes });
		if (text.length && !ht_is_closing_line(text)) {
			block->text.length = 0;
			ht_block_unsplit(block);
			reader->summary->cut = "it ends in the middle of a line";
		}
	}
	return error;
}

static bool find_tick(struct ht_text_block *block, size_t first_line, uint64_t *ret)
{
	ht_block_split(block);
	for (size_t i = first_line; i < block->lines.count; i++) {
		const struct ht_split_line *line = &block->lines.items[i];
		if (ht_line_kind(line) == HT_LINE_OTHER &&
		    ht_peek_time(&(struct ht_cursor){ block->text.bytes + line->fields[1] }, ret))
			return true;
	}
	return false;
}

/* Looks ahead for the next `c` record, and consumes nothing. */
static struct ht_error *announce_coming_tick(struct recording_reader *reader)
{
	struct ht_text_block *block = reader->blocks.first;
	uint64_t time;
	bool is_found = find_tick(block, reader->next_line, &time);
	for (size_t ahead = 0; !is_found && !block->is_last && ahead <= MAX_LOOKAHEAD_BYTES;) {
		struct ht_text_block *next = block->next;
		struct ht_error *error = next ? NULL : fetch_block(reader);
		if (error)
			return error;
		block = next ? next : reader->blocks.last;
		is_found = find_tick(block, 0, &time);
		ahead += block->text.length;
		if (ahead > MAX_SPLIT_LOOKAHEAD_BYTES)
			ht_block_unsplit(block);
	}
	reader->sink->coming_tick(reader->sink, is_found ? reader->part_start_ms +
								   (int64_t)MIN(time, HT_MAX_AMOUNT)
							 : HT_NO_TICK);
	reader->needs_coming_tick = false;
	return NULL;
}

static void drop_block(struct recording_reader *reader)
{
	ht_block_reader_give_back(reader->supply, ht_block_list_take(&reader->blocks));
	reader->next_line = reader->found_line = reader->found_offset = 0;
}

static struct ht_error *read_all(struct recording_reader *reader)
{
	struct ht_error *error = NULL;
	while (!error && (reader->blocks.count || !reader->has_last_block)) {
		if (!reader->blocks.count) {
			error = reader->sink->is_prompt ? flush_events(reader) : NULL;
			error = error ? error : fetch_block(reader);
			reader->summary->lines += error != NULL;
			continue;
		}
		ht_block_split(reader->blocks.first);
		if (reader->next_line == reader->blocks.first->lines.count)
			drop_block(reader);
		else
			error = reader->needs_coming_tick ? announce_coming_tick(reader)
							  : read_lines(reader);
	}
	return error ? error : flush_events(reader);
}

struct ht_error *ht_read_recording(struct ht_source *source, struct ht_stack_table *table,
				   struct ht_joiner *joiner, struct ht_sink *sink,
				   struct ht_read_summary *summary)
{
	struct recording_reader reader = { .supply = ht_block_reader_create(source),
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
	while (reader.blocks.count)
		drop_block(&reader);
	ht_block_reader_destroy(reader.supply);
	ht_decoder_deinit(&reader.decoder);
	free(reader.strings.items);
	free(reader.depths.items);
	return error;
}
