/*
 * Private copies of the notes in the current window. A note's handler then sees the size that was
 * checked, and fields that stay as they are, whatever the program writes to its ring meanwhile.
 */
#pragma once

#include "preload/protocol/protocol.h"

/* Zero-initialize it. */
struct ht_note_copies {
	struct ht_note_copy *newest;
};

/*
 * The caller has checked the header. In the copy, zeros follow the payload, so it can be read as
 * any note's structure, or as a string, even if it is too short for that.
 */
const struct ht_note_header *ht_note_copies_add(struct ht_note_copies *copies,
						struct ht_note_header header, const void *payload);
void ht_note_copies_clear(struct ht_note_copies *copies);
