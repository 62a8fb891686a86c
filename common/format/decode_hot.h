/*
 * A compact form of `+` and `-` records, and inline decoders for the passes that need only a few
 * kinds of line. Those take only lines that are sound, and agree on them with ht_record_decode(),
 * which a unit test checks. Any other line is left for ht_record_decode() to read or refuse.
 */
#pragma once

#include "common/format/decode.h"
#include "common/format/format.h"

#define HT_HOT_DECODER static inline __attribute__((always_inline))

#define HT_RELEASE_BIT UINT32_C(0x80000000)

/* A `+` or `-` record in a compact form, with its defaults filled in. */
struct ht_heap_event {
	uint32_t key;	   /* The index of an `a` record, plus HT_RELEASE_BIT for a release. */
	uint32_t age : 31; /* This, the next and `owner` describe releases. */
	uint32_t is_flagged_temporary : 1;
	uint32_t thread;
	uint32_t owner;
};

static inline uint32_t ht_event_info(const struct ht_heap_event *event)
{
	return event->key & ~HT_RELEASE_BIT;
}

/* All ones for a release, and 0 for an allocation. */
static inline int64_t ht_release_mask(const struct ht_heap_event *event)
{
	return (int64_t)(int32_t)event->key >> 63;
}

/* Converts a record of type HT_RECORD_ALLOCATION or HT_RECORD_RELEASE. */
static inline struct ht_heap_event ht_heap_event_of(const struct ht_record *record)
{
	if (record->type == HT_RECORD_ALLOCATION)
		return (struct ht_heap_event){ .key = (uint32_t)record->allocation.info,
					       .thread = (uint32_t)record->allocation.thread,
					       .owner = (uint32_t)record->allocation.thread };
	const struct ht_event_record *release = &record->release;
	return (struct ht_heap_event){ .key = (uint32_t)release->info | HT_RELEASE_BIT,
				       .age = release->age < INT32_MAX ? (uint32_t)release->age
								       : INT32_MAX,
				       .is_flagged_temporary = release->temporary == 1,
				       .thread = (uint32_t)release->thread,
				       .owner = (uint32_t)release->owner };
}

HT_HOT_DECODER bool ht_line_has_tag(const char *line, char tag)
{
	return line[0] == tag && line[1] == ' ';
}

/* For looking ahead: takes the time of a `c` line, without checking its limit. */
HT_HOT_DECODER bool ht_peek_time(struct ht_cursor *line, uint64_t *ret)
{
	return ht_slice_is(ht_cursor_word(line), "c") && ht_cursor_hex(line, ret);
}

/* Takes the `+`, `-` and `t` of a raw stream. Returns the end of the known fields, or NULL. */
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
