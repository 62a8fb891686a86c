/* Which events ingest delivers, and in what order. Most carry their stamp as their address. */
#include "tests/lib/unit.h"
#include "tests/unit/writer/fake_shim.h"

#define STAMP_PERIOD ((uint64_t)1 << (64 - HT_STAMP_SHIFT))

enum {
	SMALL_RING = FAKE_LARGE_RINGS
};

/* What the sink has been given since the last expectation. */
static struct {
	struct ht_ordered_event events[1 << 15];
	size_t count;
	size_t gaps;
	size_t batches;
	size_t largest_batch;
	bool is_pressed;
} seen;

static void collect(void *context, const struct ht_event_batch *batch)
{
	ck_assert_ptr_eq(context, &seen);
	ck_assert_uint_eq(batch->ring_count, control->ring_count);
	ck_assert_uint_le(seen.count + batch->count, HT_COUNT(seen.events));
	for (size_t i = 0; i < batch->count; i++) {
		if (batch->events[i].kind == HT_EVENT_NONE)
			seen.gaps++;
		else
			seen.events[seen.count++] = batch->events[i];
	}
	seen.batches++;
	if (batch->count > seen.largest_batch)
		seen.largest_batch = batch->count;
	seen.is_pressed = batch->is_pressed;
}

static void forget_seen(void)
{
	seen.count = seen.gaps = seen.batches = seen.largest_batch = 0;
}

static void start(void)
{
	start_writer((struct ht_start){ .shim_start = 0x9000, .shim_end = 0xa000 });
	stages.ingest.sink = (struct ht_event_sink){ collect, &seen };
	forget_seen();
}

static void put(uint32_t ring, uint64_t stamp)
{
	put_word(ring, stamp, HT_EVENT_RELEASE, stamp);
}

static void expect_drain(size_t gaps, const uint64_t *stamps, size_t count)
{
	forget_seen();
	ck_assert_int_eq(drain(), count != 0);
	ck_assert_uint_eq(seen.count, count);
	for (size_t i = 0; i < count; i++)
		ck_assert_uint_eq(seen.events[i].word, stamps[i]);
	ck_assert_uint_eq(seen.gaps, gaps);
}

START_TEST(events_of_several_rings_come_in_the_order_of_their_stamps)
{
	static const uint32_t ring_of[] = { 5, 0, 0, 2, 5, 0, 2 };
	start();
	expect_drain(0, NULL, 0);
	for (size_t stamp = 0; stamp < HT_COUNT(ring_of); stamp++)
		put(ring_of[stamp], stamp);
	expect_drain(0, WORDS(0, 1, 2, 3, 4, 5, 6));
	for (size_t stamp = 0; stamp < HT_COUNT(ring_of); stamp++)
		ck_assert_uint_eq(seen.events[stamp].ring, ring_of[stamp]);
	ck_assert(seen.is_pressed);
	expect_drain(0, NULL, 0);
	put(2, 7);
	expect_drain(0, WORDS(7));
	ck_assert(!seen.is_pressed);
}
END_TEST

START_TEST(a_gap_holds_nothing_up_and_repeats_nothing)
{
	start();
	for (uint64_t stamp = 0; stamp < 4; stamp++)
		put(0, stamp);
	expect_drain(0, WORDS(0, 1, 2, 3));
	/* The slots of stamps 5 and 7 have held stamps 1 and 3. */
	put(0, 4);
	put(0, 6);
	control->next_stamp = 8;
	expect_drain(2, WORDS(4, 6));
	expect_drain(0, NULL, 0);
}
END_TEST

START_TEST(a_late_event_comes_before_the_next_window)
{
	start();
	put(0, 0);
	put(0, 2);
	expect_drain(1, WORDS(0, 2));
	put(0, 3);
	put(1, 1);
	put(1, 4);
	expect_drain(0, WORDS(1, 3, 4));
	put(1, 5);
	expect_drain(0, WORDS(5));
}
END_TEST

START_TEST(every_ring_can_be_late_with_no_new_stamp)
{
	start();
	control->next_stamp = FAKE_RINGS;
	expect_drain(0, NULL, 0);
	for (uint32_t ring = 0; ring < FAKE_RINGS; ring++)
		put(ring, ring);
	expect_drain(0, WORDS(0, 1, 2, 3, 4, 5));
	expect_drain(0, NULL, 0);
}
END_TEST

/* What happened before it may be in a ring whose head was read too early. */
START_TEST(an_event_stamped_after_the_counter_was_read_waits)
{
	start();
	put(0, 0);
	put(0, 1);
	put(1, 2);
	control->next_stamp = 1;
	expect_drain(0, WORDS(0));
	ck_assert_uint_eq(rings[0]->tail, 2);
	ck_assert_uint_eq(rings[1]->tail, 0);
	control->next_stamp = 3;
	expect_drain(0, WORDS(1, 2));
}
END_TEST

START_TEST(a_backlog_is_cut_into_windows)
{
	static const size_t counts[] = { HT_WINDOW_SLOTS - 1, HT_WINDOW_SLOTS, HT_WINDOW_SLOTS + 1,
					 3 * HT_WINDOW_SLOTS + 7 };
	static uint64_t stamps[4 * HT_WINDOW_SLOTS];
	uint64_t random = 1;
	start();
	for (size_t i = 0; i < HT_COUNT(counts); i++) {
		for (size_t at = 0; at < counts[i]; at++) {
			stamps[at] = control->next_stamp;
			put((uint32_t)(next_random(&random) % FAKE_RINGS), stamps[at]);
		}
		expect_drain(0, stamps, counts[i]);
		ck_assert_uint_le(seen.largest_batch, HT_WINDOW_SLOTS);
		ck_assert_uint_eq(seen.batches, (counts[i] - 1) / HT_WINDOW_SLOTS + 1);
	}
}
END_TEST

START_TEST(a_window_may_hold_only_gaps)
{
	const uint64_t far = 2 * HT_WINDOW_SLOTS + 5;
	start();
	put(0, 0);
	put(0, far);
	expect_drain(far - 1, WORDS(0, far));
}
END_TEST

/*
 * Threads take stamps and publish at random, and drains come in between. If an event was published
 * before another was stamped, it must be delivered first.
 */
START_TEST(no_interleaving_inverts_two_events)
{
	enum {
		EVENTS = 20000
	};
	static uint64_t counter_when_published[EVENTS];
	uint64_t held[FAKE_RINGS] = { 0 }, random = 7; /* A stamp plus 1, or 0. */
	start();
	for (size_t published = 0; published < EVENTS;) {
		uint32_t ring = (uint32_t)(next_random(&random) % FAKE_RINGS);
		if (held[ring]) {
			put(ring, held[ring] - 1);
			counter_when_published[held[ring] - 1] = control->next_stamp;
			held[ring] = 0;
			published++;
		} else if (control->next_stamp < EVENTS) {
			held[ring] = ++control->next_stamp;
		}
		if (next_random(&random) % (published < EVENTS / 2 ? 8 : 3000) == 0)
			drain();
	}
	drain();
	ck_assert_uint_eq(seen.count, EVENTS);
	ck_assert_uint_gt(seen.gaps, 1000);
	uint64_t highest = 0;
	for (size_t i = 0; i < EVENTS; i++) {
		uint64_t stamp = seen.events[i].word;
		ck_assert_uint_gt(counter_when_published[stamp], highest);
		counter_when_published[stamp] = 0; /* So that it cannot come twice. */
		highest = stamp > highest ? stamp : highest;
	}
}
END_TEST

START_TEST(stamps_are_ordered_across_the_wrap_of_the_headers_bits)
{
	/* At the first, the top bit of a header flips; at the others, its stamp returns to 0. */
	static const uint64_t edges[] = { STAMP_PERIOD / 2, STAMP_PERIOD, 5 * STAMP_PERIOD };
	start();
	for (size_t i = 0; i < HT_COUNT(edges); i++) {
		uint64_t edge = edges[i];
		control->next_stamp = edge - 3;
		expect_drain(0, NULL, 0);
		put(1, edge - 3);
		put(0, edge - 1);
		put(1, edge);
		put(0, edge + 1);
		expect_drain(1, WORDS(edge - 3, edge - 1, edge, edge + 1));
		put(0, edge + 2);
		put(2, edge - 2);
		expect_drain(0, WORDS(edge - 2, edge + 2));
	}
}
END_TEST

START_TEST(a_ring_wraps_wherever_the_next_event_does_not_fit)
{
	const uint32_t size = capacity_of(SMALL_RING);
	start();
	for (uint32_t left = 1; left <= 8; left++) {
		forget_seen();
		uint64_t stamp = advance_ring(SMALL_RING, size - left);
		put(SMALL_RING, stamp);
		put_allocation(SMALL_RING, stamp + 1, HT_EVENT_ALLOC, stamp + 1, 16, 0,
			       WORDS(1, 2));
		put(SMALL_RING, stamp + 2);
		expect_drain(0, WORDS(stamp, stamp + 1, stamp + 2));
		ck_assert_uint_lt(rings[SMALL_RING]->head, 10);
		ck_assert_uint_eq(rings[SMALL_RING]->tail, rings[SMALL_RING]->head);
	}
	ck_assert_str_eq(new_text(), "t 1 0\nt 2 1\n");
}
END_TEST

/* Plays a program that overwrites its ring between the writer's check of a note and its use. */
static void overwrite_and_read_note(void *has_run, const struct ht_event_batch *batch)
{
	memset(rings[0]->words, 0xff, 6 * sizeof(uint64_t));
	const struct ht_note_header *note = ht_event_note(batch->events[0]);
	ck_assert_uint_eq(note->kind, HT_NOTE_WARNING);
	ck_assert_uint_eq(note->size, 9);
	ck_assert_str_eq((const char *)(note + 1), "nine byte");
	ck_assert_uint_eq(((const struct ht_page_note *)(note + 1))->caller, 0);
	ck_assert_uint_eq(batch->events[1].word, 1);
	*(bool *)has_run = true;
}

START_TEST(the_sink_gets_a_padded_copy_of_a_note)
{
	bool has_run = false;
	start();
	stages.ingest.sink = (struct ht_event_sink){ overwrite_and_read_note, &has_run };
	put_note(0, 0, HT_NOTE_WARNING, "nine byte", 9);
	put(0, 1);
	ck_assert(drain());
	ck_assert(has_run);
	ck_assert_uint_eq(rings[0]->tail, 6);
}
END_TEST

START_TEST(a_waiting_thread_is_woken_when_half_of_its_ring_is_free)
{
	const uint32_t events = capacity_of(SMALL_RING) / 2 - 1;
	start();
	for (uint32_t stamp = 0; stamp < events; stamp++)
		put(SMALL_RING, stamp);
	rings[SMALL_RING]->waiting = 1;
	control->next_stamp = events / 2 - 1;
	ck_assert(drain());
	ck_assert_uint_eq(rings[SMALL_RING]->waiting, 1);
	control->next_stamp = events / 2 + 1;
	ck_assert(drain());
	ck_assert_uint_eq(rings[SMALL_RING]->waiting, 0);
}
END_TEST

/* Returns the allocation info. */
static uint32_t allocate(uint32_t ring, uint64_t size, size_t kept, const uint64_t *frames,
			 size_t added)
{
	put_allocation(ring, control->next_stamp, HT_EVENT_ALLOC, 0x10, size, kept, frames, added);
	expect_drain(0, WORDS(0x10));
	return seen.events[0].index;
}

START_TEST(stacks_are_rebuilt_from_each_rings_differences)
{
	start();
	uint32_t abc = allocate(0, 8, 0, WORDS(0xa, 0xb, 0xc));
	ck_assert_str_eq(new_text(), "t 1 0\nt 2 1\nt 3 2\n");
	uint32_t d = allocate(1, 8, 0, WORDS(0xd));
	ck_assert_str_eq(new_text(), "t 4 0\n");
	uint32_t abd = allocate(0, 8, 2, WORDS(0xd));
	ck_assert_str_eq(new_text(), "t 4 2\n");
	ck_assert(abc != d && abc != abd && d != abd);

	ck_assert_uint_eq(allocate(0, 8, 3, NULL, 0), abd);
	ck_assert_uint_ne(allocate(0, 9, 3, NULL, 0), abd);
	ck_assert_uint_eq(allocate(0, 8, 1, WORDS(0xb, 0xc)), abc);
	ck_assert_uint_eq(allocate(1, 8, 1, NULL, 0), d);
	ck_assert_uint_eq(allocate(1, 8, 0, WORDS(0xa, 0xb, 0xd)), abd);
	ck_assert_uint_eq(allocate(2, 8, 0, WORDS(0xa, 0x9000, 0xb, 0xc)), abc); /* The shim's. */
	ck_assert_str_eq(new_text(), "");

	/* Ring 1's last stack came from the cache, and this one builds on it. */
	allocate(1, 8, 3, WORDS(0xc));
	ck_assert_str_eq(new_text(), "t 3 5\n");
}
END_TEST

START_TEST(a_notes_stack_is_one_of_the_rings_differences)
{
	start();
	put_allocation(0, 0, HT_EVENT_ALLOC, 0x10, 8, 0, WORDS(0xa, 0xb));
	put_event(0, 1, ht_header(HT_EVENT_STACK_NOTE, 1, 2),
		  WORDS(note_word(HT_NOTE_WARNING, 3), 0, 0xc, 0xd));
	put_allocation(0, 2, HT_EVENT_ALLOC, 0x20, 8, 3, WORDS(0xe));
	ck_assert(drain());
	ck_assert_str_eq(new_text(), "t 1 0\nt 2 1\nt 3 1\nt 4 3\nt 5 4\n");
	ck_assert_uint_eq(seen.events[1].index, 4);
}
END_TEST

/* Lookups are batched, and frames are copied eight at a time. This crosses both limits. */
START_TEST(a_stack_sent_in_steps_equals_one_sent_whole)
{
	static uint64_t frames[HT_MAX_FRAMES + 1];
	for (size_t i = 0; i < HT_COUNT(frames); i++)
		frames[i] = 0x100 + i;
	start();
	for (size_t i = 0; i < HT_COUNT(frames); i++)
		put_allocation(0, i, HT_EVENT_ALLOC, 0x10, 8, i, frames + i, 1);
	ck_assert(drain());
	ck_assert_uint_eq(seen.count, HT_COUNT(frames));
	for (size_t i = 0; i < seen.count; i++)
		ck_assert_uint_eq(seen.events[i].index, i + 1);

	/* New sizes miss the cache, so the frames are looked up in the tree. */
	allocate(1, 9, 0, frames, HT_FRAMES_COPIED_AT_ONCE + 1);
	allocate(2, 9, 0, frames, HT_COUNT(frames));
	ck_assert_uint_eq(stages.heap.infos.stacks.nodes.count, 1 + HT_COUNT(frames));
}
END_TEST

START_TEST(addresses_are_numbered_anew_when_their_code_has_changed)
{
	start();
	uint32_t before = allocate(0, 8, 0, WORDS(0x1000, 0x2001));
	ck_assert_str_eq(new_text(), "t 1 0\nt 2 1\n");
	ht_ingest_forget_code(&stages.ingest, 0x1000, 0x2000); /* Holds neither call. */
	ck_assert_uint_eq(allocate(0, 8, 2, NULL, 0), before);
	ht_ingest_forget_code(&stages.ingest, 0x2000, 0x3000);
	ck_assert_uint_ne(allocate(0, 8, 2, NULL, 0), before);
	ck_assert_str_eq(new_text(), "t 3 1\n");
}
END_TEST

int main(void)
{
	const TTest *tests[] = { events_of_several_rings_come_in_the_order_of_their_stamps,
				 a_gap_holds_nothing_up_and_repeats_nothing,
				 a_late_event_comes_before_the_next_window,
				 every_ring_can_be_late_with_no_new_stamp,
				 an_event_stamped_after_the_counter_was_read_waits,
				 a_backlog_is_cut_into_windows,
				 a_window_may_hold_only_gaps,
				 no_interleaving_inverts_two_events,
				 stamps_are_ordered_across_the_wrap_of_the_headers_bits,
				 a_ring_wraps_wherever_the_next_event_does_not_fit,
				 the_sink_gets_a_padded_copy_of_a_note,
				 a_waiting_thread_is_woken_when_half_of_its_ring_is_free,
				 stacks_are_rebuilt_from_each_rings_differences,
				 a_notes_stack_is_one_of_the_rings_differences,
				 a_stack_sent_in_steps_equals_one_sent_whole,
				 addresses_are_numbered_anew_when_their_code_has_changed,
				 NULL };
	return run_unit_tests("drain", tests);
}
