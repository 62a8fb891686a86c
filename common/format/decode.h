/*
 * Turns a line into a record. The analyzer has a faster way for the most frequent ones.
 *
 * A line ends with '\n'. Any run of spaces, tabs and CRs separates fields, and fields after the
 * known ones are ignored. A field may refer to earlier records, so a decoder counts the records
 * that it is given, and a caller must give it every record of each series whose indices it needs.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/format/cursor.h"
#include "common/format/format.h"
#include "common/format/table.h"

enum {
	HT_MAX_BUILD_ID_BYTES = 256
};

struct ht_decoder {
	/* The caller sets these two, from the `v` and `#heaptrace` records that it accepts. */
	uint64_t format;
	bool is_heaptrace;

	/* How many fields of the last record were sound, even if a later one was refused. */
	size_t sound_fields;

	size_t next_index[HT_SERIES_COUNT]; /* The number that a series' next record will get. */
	uint32_t thread;		    /* That of the last `+` or `-`. */
	uint64_t page_size;
	uint64_t reserved;	/* The limit of the current record's HT_FIELD_PART fields. */
	uint8_t first_row[256]; /* Where the search for a tag starts, by the tag's first letter. */

	/* The last record points into these. */
	HT_ARRAY(struct ht_frame_fields) frames;
	HT_ARRAY(struct ht_segment_fields) segments;
	uint8_t build_id[HT_MAX_BUILD_ID_BYTES];
};

/* is_raw chooses the meaning that `t`, `+` and `-` have in heaptrack's raw streams. */
void ht_decoder_init(struct ht_decoder *decoder, bool is_raw);
void ht_decoder_deinit(struct ht_decoder *decoder);

/* The type of a line whose first word is tag, or HT_RECORD_UNKNOWN. */
enum ht_record_type ht_record_type_of(const struct ht_decoder *decoder, struct ht_slice tag);

/*
 * Decodes what follows the tag, for a known type. Every number in *ret is within its limit, and
 * every index is that of an earlier record, or 0 for none. Text points into the line and is still
 * escaped; lists last until the next call. On error, the cursor is at or in the refused field.
 */
struct ht_error *ht_record_decode(struct ht_decoder *decoder, enum ht_record_type type,
				  struct ht_cursor *fields, struct ht_record *ret);

/* Skips the length that some versions of heaptrack put before the text of an `S` record. */
static inline void ht_skip_suppression_length(struct ht_cursor *fields)
{
	uint64_t length;
	ht_cursor_hex(fields, &length);
}

/* Replaces out by text with its \xNN escapes undone, for a path that is to be opened. */
void ht_unescape(struct ht_slice text, struct ht_text *out);

/* The error for a stack of more than HT_MAX_STACK_FRAMES frames. */
struct ht_error *ht_stack_too_deep(void);

/* An error if count records of one series are too many, or else NULL. */
static inline struct ht_error *ht_check_record_count(size_t count)
{
	if (ht_likely(count < HT_MAX_RECORDS))
		return NULL;
	return ht_error_create("more than %u records of one kind", HT_MAX_RECORDS);
}

/* Whether a line with this tag is a comment, or a record that heaptrack takes for one. */
static inline bool ht_tag_is_comment(struct ht_slice tag)
{
	return tag.length && tag.bytes[0] == '#';
}
