/*
 * Inline decoders for `+`, `-`, `a` and `t`, which make up nearly all of a recording. Each takes
 * only lines that are sound, and agrees on those with ht_record_decode(), which a unit test checks.
 * Any other line is left, with the decoder unchanged, for ht_record_decode() to read or refuse.
 */
#pragma once

#include "common/format/decode.h"
#include "common/format/format.h"
#include "common/format/short_hex.h"

#define HT_HOT_DECODER static inline __attribute__((always_inline))

/* A `+` or `-` record in a compact form, with its defaults filled in. */
struct ht_heap_event {
	uint32_t info; /* The index of an `a` record. */
	uint32_t thread;
	uint32_t owner; /* This and the next two describe releases. */
	uint32_t age;
	bool is_flagged_temporary;
	bool is_release;
};

/* Converts a record of type HT_RECORD_ALLOCATION or HT_RECORD_RELEASE. */
static inline struct ht_heap_event ht_heap_event_of(const struct ht_record *record)
{
	if (record->type == HT_RECORD_ALLOCATION)
		return (struct ht_heap_event){ .info = (uint32_t)record->allocation.info,
					       .thread = (uint32_t)record->allocation.thread,
					       .owner = (uint32_t)record->allocation.thread };
	const struct ht_event_record *release = &record->release;
	return (struct ht_heap_event){ .info = (uint32_t)release->info,
				       .thread = (uint32_t)release->thread,
				       .owner = (uint32_t)release->owner,
				       .age = release->age < UINT32_MAX ? (uint32_t)release->age
									: UINT32_MAX,
				       .is_flagged_temporary = release->temporary == 1,
				       .is_release = true };
}

/* With *at on a space, takes up to 7 lower-case digits that a space or the newline follows. */
HT_HOT_DECODER bool ht_take_short_field(const char **at, uint32_t *ret)
{
	size_t digits = ht_short_hex(*at + 1, ret);
	*at += 1 + digits;
	return digits && (**at == ' ' || **at == '\n');
}

/*
 * Decodes a run of `+` and `-` lines from *text up to end, and moves *text past them. Stops at
 * `full`, and returns the first event that it has not filled. It reads whole words, so 8 bytes must
 * be readable after end.
 */
HT_HOT_DECODER struct ht_heap_event *ht_decode_events(struct ht_decoder *decoder, const char **text,
						      const char *end, struct ht_heap_event *event,
						      const struct ht_heap_event *full)
{
	const char *line = *text;
	size_t info_count = decoder->next_index[HT_SERIES_ALLOCATION_INFOS];
	uint32_t thread = decoder->thread;
	for (; line < end && event < full; event++) {
		const char *at = line + 1;
		uint32_t info;
		uint32_t age = 0;
		uint32_t next_thread = thread;
		bool is_release = *line == '-';
		/* '-' is '+' plus 2, so one test accepts both, with no branch to mispredict. */
		if (((*line - '+') & ~('-' - '+')) || *at != ' ' ||
		    !ht_take_short_field(&at, &info) || info >= info_count)
			break;
		if (*at == ' ' &&
		    (!decoder->is_heaptrace || (is_release && !ht_take_short_field(&at, &age)) ||
		     (*at == ' ' && !ht_take_short_field(&at, &next_thread))))
			break;
		uint32_t owner = next_thread;
		if (*at == ' ' && (!is_release || !ht_take_short_field(&at, &owner) || *at == ' '))
			break;
		thread = next_thread;
		*event = (struct ht_heap_event){ info, thread, owner, age,
						 .is_release = is_release };
		line = at + 1;
	}
	decoder->thread = thread;
	*text = line;
	return event;
}

HT_HOT_DECODER bool ht_line_has_tag(const char *line, char tag)
{
	return line[0] == tag && line[1] == ' ';
}

/* Counts one more record of a series, unless that would be too many. */
HT_HOT_DECODER bool ht_decoder_count(struct ht_decoder *decoder, enum ht_series series)
{
	if (ht_unlikely(decoder->next_index[series] >= HT_MAX_RECORDS - 1))
		return false;
	decoder->next_index[series]++;
	return true;
}

/* For looking ahead: takes the time of a `c` line, without checking its limit. */
HT_HOT_DECODER bool ht_peek_time(struct ht_cursor *line, uint64_t *ret)
{
	return ht_slice_is(ht_cursor_word(line), "c") && ht_cursor_hex(line, ret);
}

/* Each of the rest decodes one line, and returns the end of its known fields, or NULL. */

HT_HOT_DECODER const char *ht_decode_trace(struct ht_decoder *decoder, const char *line,
					   struct ht_trace_record *ret)
{
	struct ht_cursor cursor = { line + 1 };
	if (ht_line_has_tag(line, 't') && ht_cursor_hex(&cursor, &ret->ip) &&
	    ret->ip < decoder->next_index[HT_SERIES_IPS] && ht_cursor_hex(&cursor, &ret->parent) &&
	    ret->parent < decoder->next_index[HT_SERIES_TRACES] &&
	    ht_decoder_count(decoder, HT_SERIES_TRACES))
		return cursor.at;
	return NULL;
}

HT_HOT_DECODER const char *ht_decode_allocation_info(struct ht_decoder *decoder, const char *line,
						     struct ht_allocation_info_record *ret)
{
	struct ht_cursor cursor = { line + 1 };
	if (!ht_line_has_tag(line, 'a') || !ht_cursor_hex(&cursor, &ret->size) ||
	    ret->size > HT_MAX_AMOUNT || !ht_cursor_hex(&cursor, &ret->trace) ||
	    ret->trace >= decoder->next_index[HT_SERIES_TRACES])
		return NULL;
	ret->requested = 0;
	if (*cursor.at != '\n' && decoder->is_heaptrace &&
	    (!ht_cursor_hex(&cursor, &ret->requested) || ret->requested > HT_MAX_AMOUNT))
		return NULL;
	return ht_decoder_count(decoder, HT_SERIES_ALLOCATION_INFOS) ? cursor.at : NULL;
}

/* Takes the `+`, `-` and `t` of a raw stream. */
HT_HOT_DECODER const char *ht_decode_raw_event(const char *line, struct ht_record *ret)
{
	struct ht_cursor cursor = { line + 1 };
	bool is_sound = false;
	if (ht_line_has_tag(line, '+')) {
		ret->type = HT_RECORD_RAW_ALLOCATION;
		is_sound = ht_cursor_hex(&cursor, &ret->raw_allocation.size) &&
			   ht_cursor_hex(&cursor, &ret->raw_allocation.trace) &&
			   ret->raw_allocation.trace <= UINT32_MAX &&
			   ht_cursor_hex(&cursor, &ret->raw_allocation.pointer);
	} else if (ht_line_has_tag(line, '-')) {
		ret->type = HT_RECORD_RAW_RELEASE;
		is_sound = ht_cursor_hex(&cursor, &ret->raw_release_pointer);
	} else if (ht_line_has_tag(line, 't')) {
		ret->type = HT_RECORD_RAW_TRACE;
		is_sound = ht_cursor_hex(&cursor, &ret->raw_trace.address) &&
			   ht_cursor_hex(&cursor, &ret->raw_trace.parent);
	}
	return is_sound ? cursor.at : NULL;
}
