/* Recognizes where a recording ends, and where heaptrack's command line ends. */
#pragma once

#include "common/format/decode.h"

/*
 * Whether a complete recording can end with a line of this type and tag. heaptrack has no end
 * marker, but ends a run that it timed with `c`, `R` and two comments.
 */
static inline bool ht_can_end_recording(const struct ht_decoder *decoder, enum ht_record_type type,
					struct ht_slice tag)
{
	if (decoder->is_heaptrace)
		return type == HT_RECORD_END;
	return type == HT_RECORD_TIME || type == HT_RECORD_RSS || ht_slice_is(tag, "#");
}

/*
 * Whether a last line that lacks its newline is whole nevertheless. Most cannot be trusted:
 * `+ 1` may be what is left of `+ 1a`.
 */
bool ht_is_closing_line(struct ht_slice line);

/*
 * heaptrack writes the newlines in a program's arguments as they are, so the lines after its `X`
 * record may be more of the command. The first test goes by the tag alone, which is enough for a
 * reader that skips such lines. The second also looks at the fields, for one that keeps them.
 */
bool ht_tag_can_follow_command(enum ht_record_type type, struct ht_slice tag);
bool ht_line_ends_command(const struct ht_decoder *decoder, struct ht_cursor line);
