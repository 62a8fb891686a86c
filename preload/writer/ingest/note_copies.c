#include "preload/writer/ingest/note_copies.h"

#include "preload/writer/base/failure.h"
#include "preload/writer/base/shared_memory.h"

enum {
	PADDING_BYTES = sizeof(struct ht_mark_note) /* The largest of the structures. */
};

struct ht_note_copy {
	struct ht_note_copy *older;
	_Alignas(uint64_t) struct ht_note_header header;
	char payload[];
};

const struct ht_note_header *ht_note_copies_add(struct ht_note_copies *copies,
						struct ht_note_header header, const void *payload)
{
	struct ht_note_copy *copy = malloc(sizeof(*copy) + header.size + PADDING_BYTES);
	ht_check_memory(copy);
	copy->older = copies->newest;
	copy->header = header;
	ht_copy_shared(copy->payload, payload, header.size);
	memset(copy->payload + header.size, 0, PADDING_BYTES);
	copies->newest = copy;
	return &copy->header;
}

void ht_note_copies_clear(struct ht_note_copies *copies)
{
	for (struct ht_note_copy *copy; (copy = copies->newest); free(copy))
		copies->newest = copy->older;
}
