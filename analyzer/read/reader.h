/*
 * Reads heaptrack's interpreted formats 1 to 3, and heaptrace-format(5), in one pass. Names and
 * stacks go into a table. Everything else goes to a sink, decoded and checked, in the file's order.
 */
#pragma once

#include "analyzer/read/joiner.h"
#include "analyzer/read/source.h"
#include "common/format/decode_hot.h"

#define HT_NO_TICK INT64_C(-1)

/* The first error that a sink returns ends the reading, with summary->lines at its line. */
struct ht_sink {
	/*
	 * An `a` record; requested is 0 if it has none. It may overtake earlier events, which wait
	 * to be passed on in batches.
	 */
	void (*allocation_info)(struct ht_sink *sink, int64_t size, uint32_t trace,
				int64_t requested);
	struct ht_error *(*events)(struct ht_sink *sink, const struct ht_heap_event *events,
				   size_t count);
	/* A `c` record. The time counts from the recording's time 0, and never decreases. */
	void (*tick)(struct ht_sink *sink, int64_t ms);
	/* Optional: the time of the `c` that closes the records to come, or HT_NO_TICK. */
	void (*coming_tick)(struct ht_sink *sink, int64_t ms);
	/*
	 * Any other record, except those about versions and names. Switch on record->type, use the
	 * matching member (common/format/records.h), and ignore the types that are of no interest.
	 *
	 * The sink need check no field. Numbers are within the limits in common/format/table.c,
	 * traces are in the stack table, a `#usage` names an earlier `#area`, counting from 1, and
	 * `#sample` precedes every `a`. A suppression comes without heaptrack's length. Text is
	 * valid during the call only and may hold any bytes; the line's '\n' still lies after it.
	 */
	struct ht_error *(*other_record)(struct ht_sink *sink, const struct ht_record *record);
	struct ht_text_sink *copy; /* If not NULL, it is given the text that is read. */
	bool is_prompt; /* It gets all events so far before the source is asked for more. */
};

struct ht_read_summary {
	uint64_t lines;
	uint64_t events;
	bool is_heaptrace; /* Events have threads and ages. */
	bool is_restating; /* The records are those above a part's `#restated`. */
	const char *cut;   /* Why the text seems to end early, or NULL. A static string. */
	uint64_t unknown_lines;
	uint64_t first_unknown_line;
	uint64_t backward_ticks;
};

/*
 * Keeps *summary up to date as it goes. The joiner is NULL for a single file. Several parts of a
 * recording are read one by one with the same arguments, and `lines` and `cut` are then of the
 * last.
 */
struct ht_error *ht_read_recording(struct ht_source *source, struct ht_stack_table *table,
				   struct ht_joiner *joiner, struct ht_sink *sink,
				   struct ht_read_summary *summary);
