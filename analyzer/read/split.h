/*
 * The first step of parsing: finds the lines of a text, and the numbers of the simple ones. It
 * needs no earlier record and checks no limit, so any thread can do it for any part of a file.
 *
 * A *simple* line is a tag of one byte and one to four fields. Each field is one space and one to
 * seven lower-case hex digits. Nearly all `+`, `-`, `a` and `t` records are simple. The reader
 * gives any other line to the decoder in common/format/, as it does one with a number out of range.
 */
#pragma once

#include "analyzer/base/alloc.h"

enum {
	HT_SIMPLE_FIELDS = 4,
	HT_SIMPLE_DIGITS = 7,
	HT_SIMPLE_BITS = 4 * HT_SIMPLE_DIGITS,
	/* This much text is split at a time, since each byte might be a line. */
	HT_STRETCH_BYTES = 8192,
	HT_SPOILED_LINES = 16,
	HT_SPLIT_PADDING = 64 /* Bytes that must be readable after the text. */
};

/* It is above any value of a field, and above any count of records. */
#define HT_NO_FIELD UINT32_C(0x80000000)

/* These are the top four bits of a line's first field. */
enum ht_line_kind {
	HT_LINE_ALLOCATION = 0,
	HT_LINE_TRACE = 1,
	HT_LINE_ALLOCATION_INFO = 2,
	HT_LINE_OTHER = 4, /* Another tag, or not simple. Its second field is its offset. */
	HT_LINE_RELEASE = 8
};

/*
 * The fields of a `+` are put where a `-` has the same ones, which is info, age, thread and owner,
 * and those that it has no use for are dropped.
 */
struct ht_split_line {
	uint32_t fields[HT_SIMPLE_FIELDS];
};

/* Zero-initialise it, and free `items`. */
struct ht_split_lines {
	struct ht_split_line *items;
	size_t count;
	size_t capacity;
};

/* The same job in the instructions of one kind of processor. */
struct ht_splitter {
	bool (*is_supported)(void);
	/*
	 * Splits the whole lines between two offsets, and returns their count. All but the last lie
	 * within HT_STRETCH_BYTES. It may spoil HT_SPOILED_LINES more items.
	 */
	size_t (*split)(const char *text, size_t from, size_t to, struct ht_split_line *ret);
};

extern const struct ht_splitter ht_avx2_splitter, ht_avx512_splitter;
/* The fastest is first. The last is plain C, and NULL follows it. */
extern const struct ht_splitter *const ht_splitters[];
const struct ht_splitter *ht_best_splitter(void);

/* Replaces the contents of *ret. The text is empty, or ends with a newline. */
void ht_split_text(const struct ht_splitter *splitter, const char *text, size_t length,
		   struct ht_split_lines *ret);
/* One line in plain C, for those that do not suit a vector. */
struct ht_split_line ht_split_line(const char *text, size_t offset);

static inline size_t ht_next_line(const char *text, size_t offset)
{
	return (size_t)((const char *)rawmemchr(text + offset, '\n') + 1 - text);
}

static inline enum ht_line_kind ht_line_kind_of_tag(char tag)
{
	return tag == '+'   ? HT_LINE_ALLOCATION
	       : tag == '-' ? HT_LINE_RELEASE
	       : tag == 't' ? HT_LINE_TRACE
	       : tag == 'a' ? HT_LINE_ALLOCATION_INFO
			    : HT_LINE_OTHER;
}

static inline enum ht_line_kind ht_line_kind(const struct ht_split_line *line)
{
	return (enum ht_line_kind)(line->fields[0] >> HT_SIMPLE_BITS);
}

static inline uint32_t ht_first_field(const struct ht_split_line *line)
{
	return line->fields[0] & ((UINT32_C(1) << HT_SIMPLE_BITS) - 1);
}

static inline uint32_t ht_field_or(uint32_t field, uint32_t fallback)
{
	return field & HT_NO_FIELD ? fallback : field;
}
