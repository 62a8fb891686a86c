#include "preload/writer/ingest/note_copies.h"

#include <sys/param.h>

#include "preload/writer/base/failure.h"
#include "preload/writer/base/shared_memory.h"

enum {
	PADDING_BYTES = sizeof(struct ht_mark_note) /* The largest of the structures. */
};

struct ht_note_copy {
	struct ht_note_copy *older;
	struct ht_frames frames; /* They follow the padding. */
	_Alignas(uint64_t) struct ht_note_header header;
	char payload[];
};

const struct ht_note_header *ht_note_copies_add(struct ht_note_copies *copies,
						struct ht_note_header header, const void *payload,
						struct ht_frames frames)
{
	size_t padded = roundup(header.size + PADDING_BYTES, sizeof(uint64_t));
	size_t frame_bytes = frames.count * sizeof(*frames.items);
	struct ht_note_copy *copy = malloc(sizeof(*copy) + padded + frame_bytes);
	ht_check_memory(copy);
	copy->older = copies->newest;
	copy->header = header;
	ht_copy_shared(copy->payload, payload, header.size);
	memset(copy->payload + header.size, 0, padded - header.size);
	copy->frames = frames;
	if (frames.count)
		copy->frames.items = memcpy(copy->payload + padded, frames.items, frame_bytes);
	copies->newest = copy;
	return &copy->header;
}

struct ht_frames ht_note_frames(const struct ht_note_header *copy)
{
	const void *whole = (const char *)copy - offsetof(struct ht_note_copy, header);
	return ((const struct ht_note_copy *)whole)->frames;
}

void ht_note_copies_clear(struct ht_note_copies *copies)
{
	for (struct ht_note_copy *copy; (copy = copies->newest); free(copy))
		copies->newest = copy->older;
}
