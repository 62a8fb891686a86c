/*
 * While the writer has packers, the main thread does not format most `+` and `-` records. It puts
 * them among a chunk's lines in binary, as *deferred records*, and a packer turns them into text.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* These make up a record's first byte, with which no line begins. */
	HT_DEFERRED_RELEASE = 1,
	HT_DEFERRED_OTHER_THREAD = 2,
	HT_DEFERRED_FLAGS = 3,

	HT_DEFERRED_AGE_SHIFT = 8,
	HT_DEFERRED_AGE_LIMIT = 1 << (32 - HT_DEFERRED_AGE_SHIFT),
	HT_DEFERRED_GROWTH = 3 /* Its text is less than this many times its size. */
};

/* See output/accounted.h. An allocation's age and owner mean nothing. */
struct __attribute__((packed)) ht_deferred_record {
	uint32_t flags_and_age; /* Little-endian. */
	uint32_t number;
	uint32_t thread;
	uint32_t owner;
};

/* Returns the size of the text. `text` needs HT_HOT_RECORD_ROOM bytes more than that. */
size_t ht_expand_deferred(char *text, const char *mixture, size_t size);
