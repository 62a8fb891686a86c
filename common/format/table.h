/*
 * The table that describes each record's line: its tag, and how each field is spelled and limited.
 * The emitter and the decoder both interpret it. Code outside this folder uses those two instead.
 */
#pragma once

#include "common/format/records.h"

/* How a field is spelled. Each comment begins with the C type that the field has in the record. */
enum ht_field_kind {
	HT_FIELD_NONE,	   /* Follows a row's last field. */
	HT_FIELD_NUMBER,   /* uint64_t: at most `most`. */
	HT_FIELD_INDEX,	   /* uint64_t: the number of an earlier record of the series `series`. */
	HT_FIELD_PAGES,	   /* uint64_t: pages that come to at most `most` bytes. */
	HT_FIELD_RESERVED, /* uint64_t: at most `most`, and the limit of the parts that follow. */
	HT_FIELD_PART,	   /* uint64_t: a part of the reserved bytes. */
	HT_FIELD_THREAD,   /* uint64_t: an event's thread, by default that of the last event. */
	HT_FIELD_OWNER,	   /* uint64_t: a block's thread, by default that of this event. */
	HT_FIELD_CHOICE,   /* An enum: one of `words`. Any other word reads as `fallback`. */
	HT_FIELD_WORD,	   /* struct ht_slice: any word. */
	HT_FIELD_TEXT,	   /* struct ht_slice: the rest of the line, escaped when written. */
	/* struct ht_slice: a length, from format 3 on, and then the rest of the line. */
	HT_FIELD_STRING,
	/* struct ht_slice: like a string, but it ends where its length says. */
	HT_FIELD_PATH,
	HT_FIELD_MODULE_NAME, /* struct ht_slice: a path that is followed by numbers. */
	HT_FIELD_IDENTITY,    /* struct ht_module_identity */
	HT_FIELD_FRAMES,      /* struct ht_frame_list: the rest of the line. */
	HT_FIELD_SEGMENTS,    /* struct ht_segment_list: the rest of the line. */
};

enum {
	/* The line may end before this number, which then reads as its default or `fallback`. */
	HT_FIELD_OPTIONAL = 1 << 0,
	/* It is not written if it and all fields after it are 0 or empty. */
	HT_FIELD_OMITTED_IF_ZERO = 1 << 1,
	/* Only heaptrace writes it. In heaptrack's files, whatever is in its place is ignored. */
	HT_FIELD_EXTENSION = 1 << 2,
	/* This number is never refused: it reads as 0 if it is missing or malformed. */
	HT_FIELD_UNCHECKED = 1 << 3,
};

/* The records that are numbered by their position in the file. */
enum ht_series {
	HT_SERIES_NONE,
	HT_SERIES_STRINGS,
	HT_SERIES_IPS,
	HT_SERIES_TRACES,
	HT_SERIES_ALLOCATION_INFOS,
	HT_SERIES_AREAS,
	HT_SERIES_COUNT
};

struct ht_field_layout {
	enum ht_field_kind kind;
	size_t offset;	  /* Within struct ht_record. */
	const char *what; /* For error messages: "a size". */
	unsigned flags;
	uint64_t most;
	enum ht_series series;
	const char *const *words; /* Indexed by the enum, and ended by NULL. */
	unsigned fallback;
};

struct ht_record_layout {
	const char *tag;
	const struct ht_field_layout *fields; /* Ended by HT_FIELD_NONE. */
	enum ht_series series;		      /* The series that this record adds to. */
};

/* Indexed by enum ht_record_type. */
extern const struct ht_record_layout ht_record_layouts[HT_RECORD_UNKNOWN];
