/*
 * Shared memory that the program has overwritten must end the recording with a message. Where a
 * check has a limit, the last value that passes is tried too.
 */
#include <sys/wait.h>

#include "preload/writer/base/failure.h"
#include "tests/lib/unit.h"
#include "tests/unit/writer/fake_shim.h"

enum {
	RING = FAKE_LARGE_RINGS
};

static const uint64_t zeros[2 * HT_MAX_FRAMES];

static void start(void)
{
	start_writer((struct ht_start){ 0 });
	ht_failure_init(control);
	control->ring_count = FAKE_RINGS;
}

/* A failing writer exits, so this drains in a child. It then takes back what was published. */
static bool is_refused(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		drain();
		_exit(EXIT_SUCCESS);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(WIFEXITED(status));
	bool has_message = strstr(control->failure, "overwritten heaptrace's buffers") != NULL;
	ck_assert_int_eq(WEXITSTATUS(status), has_message ? EXIT_FAILURE : EXIT_SUCCESS);

	*control->failure = '\0';
	control->next_stamp = stages.ingest.next_stamp;
	const struct ht_ring_reader *reader =
		stages.ingest.readers.count ? stages.ingest.readers.items[RING] : NULL;
	uint32_t position = reader ? (uint32_t)(reader->next - reader->ring->words) : 0;
	rings[RING]->head = position;
	rings[RING]->tail = position;
	return has_message;
}

static void put(uint64_t header, const uint64_t *words, size_t count)
{
	put_event(RING, control->next_stamp, header, words, count);
}

/* Writes an event's first two words where the head is, whether or not the event fits there. */
static void put_unwrapped(uint64_t header, uint64_t word, uint32_t new_head)
{
	uint64_t *words = rings[RING]->words + rings[RING]->head;
	words[0] = header | control->next_stamp++ << HT_STAMP_SHIFT;
	words[1] = word;
	rings[RING]->head = new_head;
}

START_TEST(an_unknown_kind_is_refused)
{
	start();
	for (unsigned kind = 0; kind < 1 << HT_KEPT_SHIFT; kind++) {
		bool has_size = kind == HT_EVENT_ALLOC || kind == HT_EVENT_RESIZED;
		if (kind == HT_EVENT_WRAP)
			continue;
		put(kind, WORDS(note_word(HT_NOTE_WARNING, 0), 8) - !has_size);
		ck_assert_int_eq(is_refused(), kind == HT_EVENT_NONE || kind > HT_EVENT_WRAP);
	}
}
END_TEST

START_TEST(a_wrap_at_the_rings_start_is_refused)
{
	start();
	put(HT_EVENT_WRAP, zeros, 1);
	ck_assert(is_refused());
}
END_TEST

START_TEST(a_wrap_that_leads_in_a_circle_is_refused)
{
	start();
	/* The head is inside the event, so the reader steps over it, wraps, and comes round again.
	 */
	uint64_t *words = rings[RING]->words;
	ck_assert_uint_eq(rings[RING]->head, 0);
	put_unwrapped(HT_EVENT_RELEASE, 8, 1);
	words[2] = HT_EVENT_WRAP;
	ck_assert(is_refused());
}
END_TEST

START_TEST(a_head_outside_the_ring_is_refused)
{
	start();
	/* The event is left for a later drain, so that only the head itself can be at fault. */
	for (uint32_t excess = 0; excess <= 1; excess++) {
		put_word(RING, 1, HT_EVENT_RELEASE, 8);
		control->next_stamp = 1;
		rings[RING]->head = capacity_of(RING) - 1 + excess;
		ck_assert_int_eq(is_refused(), excess);
	}
}
END_TEST

START_TEST(a_head_within_an_event_is_refused)
{
	start();
	put(HT_EVENT_RELEASE, WORDS(8));
	rings[RING]->head--;
	ck_assert(is_refused());
}
END_TEST

START_TEST(keeping_more_frames_than_the_last_stack_had_is_refused)
{
	start();
	put(ht_header(HT_EVENT_ALLOC, 1, 0), WORDS(8, 8));
	ck_assert(is_refused());
	put(ht_header(HT_EVENT_ALLOC, 0, 3), WORDS(8, 8, 1, 2, 3));
	put(ht_header(HT_EVENT_ALLOC, 1, 1), WORDS(8, 8, 4));
	ck_assert(drain());
	for (size_t kept = 2; kept <= 3; kept++) {
		put(ht_header(HT_EVENT_RESIZED, kept, 0), WORDS(8, 8));
		ck_assert_int_eq(is_refused(), kept == 3);
		put(ht_header(HT_EVENT_STACK_NOTE, kept, 0), WORDS(note_word(HT_NOTE_WARNING, 0)));
		ck_assert_int_eq(is_refused(), kept == 3);
	}
}
END_TEST

START_TEST(too_deep_a_stack_is_refused)
{
	start();
	put(ht_header(HT_EVENT_ALLOC, 0, 1), WORDS(8, 8, 1));
	ck_assert(drain());
	for (size_t added = HT_MAX_FRAMES; added <= HT_MAX_FRAMES + 1; added++) {
		put(ht_header(HT_EVENT_ALLOC, 1, added), zeros, 2 + added);
		ck_assert_int_eq(is_refused(), added > HT_MAX_FRAMES);
	}
}
END_TEST

START_TEST(too_large_a_note_is_refused)
{
	static uint64_t words[2 + HT_MAX_NOTE / 8];
	start();
	for (uint32_t size = HT_MAX_NOTE; size <= HT_MAX_NOTE + 1; size++) {
		words[0] = note_word(HT_NOTE_WARNING, size);
		put(HT_EVENT_NOTE, words, 1 + (size + 7) / 8);
		ck_assert_int_eq(is_refused(), size > HT_MAX_NOTE);
	}
	put(HT_EVENT_NOTE, WORDS(note_word(HT_NOTE_WARNING, UINT32_MAX)));
	ck_assert(is_refused());
}
END_TEST

START_TEST(an_event_that_reaches_the_rings_end_is_refused)
{
	const uint32_t size = capacity_of(RING);
	start();
	advance_ring(RING, size - 6);
	/* What follows is a proper wrap, so only the event's length can be at fault. */
	rings[RING]->words[size - 1] = rings[RING]->words[size] = HT_EVENT_WRAP;
	for (uint32_t excess = 0; excess <= 1; excess++) {
		put_unwrapped(ht_header(HT_EVENT_ALLOC, 0, 2 + excess), 8, 0);
		ck_assert_int_eq(is_refused(), excess);
		put_unwrapped(HT_EVENT_NOTE, note_word(HT_NOTE_WARNING, 24 + excess), 0);
		ck_assert_int_eq(is_refused(), excess);
		put_unwrapped(ht_header(HT_EVENT_STACK_NOTE, 0, 2 + excess),
			      note_word(HT_NOTE_WARNING, 8), 0);
		ck_assert_int_eq(is_refused(), excess);
	}
	advance_ring(RING, size - 2);
	put_unwrapped(HT_EVENT_RELEASE, 8, 0);
	ck_assert(is_refused());
}
END_TEST

START_TEST(more_late_events_than_threads_could_hold_are_refused)
{
	start();
	put_word(RING, 999, HT_EVENT_RELEASE, 8);
	ck_assert(drain());
	for (size_t excess = 0; excess <= 1; excess++) {
		for (size_t stamp = 0; stamp < stages.pipeline.own_window.late.capacity + excess;
		     stamp++)
			put_word(RING, stamp, HT_EVENT_RELEASE, 8);
		ck_assert_int_eq(is_refused(), excess);
	}
}
END_TEST

START_TEST(two_events_with_one_stamp_are_refused)
{
	start();
	for (uint64_t distance = 0; distance <= 1; distance++) {
		put_allocation(RING, 0, HT_EVENT_ALLOC, 8, 8, 0, WORDS(1));
		put_note(RING, distance, HT_NOTE_WARNING, "text", 4);
		ck_assert_int_eq(is_refused(), distance == 0);
	}
}
END_TEST

START_TEST(a_counter_that_runs_backwards_is_refused)
{
	start();
	control->next_stamp = 10;
	ck_assert(!drain());
	ck_assert(!is_refused());
	control->next_stamp = 9;
	ck_assert(is_refused());
}
END_TEST

START_TEST(too_many_rings_are_refused)
{
	start();
	control->next_stamp = 1;
	control->ring_count = UINT16_MAX + 2;
	ck_assert(is_refused());
}
END_TEST

int main(void)
{
	const TTest *tests[] = { an_unknown_kind_is_refused,
				 a_wrap_at_the_rings_start_is_refused,
				 a_wrap_that_leads_in_a_circle_is_refused,
				 a_head_outside_the_ring_is_refused,
				 a_head_within_an_event_is_refused,
				 keeping_more_frames_than_the_last_stack_had_is_refused,
				 too_deep_a_stack_is_refused,
				 too_large_a_note_is_refused,
				 an_event_that_reaches_the_rings_end_is_refused,
				 more_late_events_than_threads_could_hold_are_refused,
				 two_events_with_one_stamp_are_refused,
				 a_counter_that_runs_backwards_is_refused,
				 too_many_rings_are_refused,
				 NULL };
	return run_unit_tests("damage", tests);
}
