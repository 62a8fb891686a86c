#include "tests/unit/writer/fake_shim.h"

#include <check.h>
#include <sys/mman.h>

struct ht_control *control;
struct ht_ring *rings[FAKE_RINGS];
struct ht_writer_stages stages;

static const char *unread_text;

void start_threaded_writer(struct ht_start start, const char *threads)
{
	static const struct ht_traced_process no_process = { -1, -1, -1, NULL };
	size_t size = HT_CONTROL_BYTES + (size_t)FAKE_RINGS * HT_LARGE_RING_BYTES;
	int fd = memfd_create("rings", MFD_CLOEXEC);
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	control = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ck_assert_ptr_ne(control, MAP_FAILED);
	for (uint32_t i = 0; i < FAKE_LARGE_RINGS; i++)
		ht_make_ring_large(control, i);
	for (uint32_t i = 0; i < FAKE_RINGS; i++)
		rings[i] = (void *)((char *)control + ht_ring_place_of(control, i).offset);
	control->start = start;
	setenv("HEAPTRACE_WRITER_THREADS", threads, 1);
	ht_writer_stages_init(&stages, control, fd, &no_process);
	unread_text = stages.output.cursor;
}

const char *new_text(void)
{
	static char text[4096];
	size_t size = (size_t)(stages.output.cursor - unread_text);
	ck_assert_uint_lt(size, sizeof(text));
	*(char *)mempcpy(text, unread_text, size) = '\0';
	unread_text = stages.output.cursor;
	return text;
}

void put_event(uint32_t ring, uint64_t stamp, uint64_t header, const uint64_t *words, size_t count)
{
	uint64_t *all = rings[ring]->words;
	uint32_t head = rings[ring]->head;
	if (head + 1 + count >= capacity_of(ring)) {
		all[head] = ht_header(HT_EVENT_WRAP, 0, 0);
		head = 0;
	}
	all[head] = header | stamp << HT_STAMP_SHIFT;
	memcpy(all + head + 1, words, count * sizeof(*words));
	rings[ring]->head = head + 1 + (uint32_t)count;
	if (control->ring_count <= ring)
		control->ring_count = ring + 1;
	if (control->next_stamp <= stamp)
		control->next_stamp = stamp + 1;
}

void put_word(uint32_t ring, uint64_t stamp, enum ht_event_kind kind, uint64_t word)
{
	put_event(ring, stamp, ht_header(kind, 0, 0), &word, 1);
}

void put_allocation(uint32_t ring, uint64_t stamp, enum ht_event_kind kind, uint64_t address,
		    uint64_t size, size_t kept, const uint64_t *frames, size_t added)
{
	uint64_t words[2 + HT_MAX_FRAMES + 1];
	words[0] = address;
	words[1] = size;
	for (size_t i = 0; i < added; i++)
		words[2 + i] = frames[i];
	put_event(ring, stamp, ht_header(kind, kept, added), words, 2 + added);
}

uint64_t note_word(enum ht_note_kind kind, uint32_t size)
{
	uint64_t word;
	memcpy(&word, &(struct ht_note_header){ kind, size }, sizeof(word));
	return word;
}

void put_note(uint32_t ring, uint64_t stamp, enum ht_note_kind kind, const void *payload,
	      size_t size)
{
	uint64_t words[2 + HT_MAX_NOTE / sizeof(uint64_t)] = { note_word(kind, (uint32_t)size) };
	memcpy(words + 1, payload, size);
	put_event(ring, stamp, ht_header(HT_EVENT_NOTE, 0, 0), words, 1 + (size + 7) / 8);
}

uint64_t advance_ring(uint32_t ring, uint32_t position)
{
	/* Both print nothing: an unknown block's release takes two words, and this note three. */
	if ((position - rings[ring]->head) % 2)
		put_note(ring, control->next_stamp, (enum ht_note_kind)0xff, "padding", 8);
	while (rings[ring]->head < position)
		put_word(ring, control->next_stamp, HT_EVENT_RELEASE, 8);
	ck_assert(drain());
	ck_assert_uint_eq(rings[ring]->tail, position);
	return control->next_stamp;
}
