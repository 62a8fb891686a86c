/*
 * Private copies of the notes in the current window. A note's handler then sees the size that was
 * checked, and fields that stay as they are, whatever the program writes to its ring meanwhile.
 */
#pragma once

#include "preload/protocol/protocol.h"

/* Return addresses, outermost first. */
struct ht_frames {
	const uint64_t *items;
	size_t count;
};

/* Zero-initialize it. */
struct ht_note_copies {
	struct ht_note_copy *newest;
};

/*
 * The caller has checked the header. In the copy, zeros follow the payload, so it can be read as
 * any note's structure, or as a string, even if it is too short for that.
 */
const struct ht_note_header *ht_note_copies_add(struct ht_note_copies *copies,
						struct ht_note_header header, const void *payload,
						struct ht_frames frames);
/* The stack that was added with this copy. */
struct ht_frames ht_note_frames(const struct ht_note_header *copy);
void ht_note_copies_clear(struct ht_note_copies *copies);
