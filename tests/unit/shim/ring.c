/* The shim's end of a ring. The test plays the writer, so there are no threads and no timing. */
#include "preload/shim/transport/ring.h"

#include <string.h>

#include "tests/lib/unit.h"

enum {
	LONGEST_EVENT = 3 + HT_MAX_FRAMES + 1
};

static _Alignas(HT_CACHE_LINE) char memory[HT_SMALL_RING_BYTES];
static const struct ht_ring_place place = { HT_CONTROL_BYTES, sizeof(memory) };
static struct ht_control control;
static struct ht_ring *const ring = (struct ht_ring *)(void *)memory;

static struct ht_ring_producer producer_at(uint32_t head, uint32_t tail)
{
	memset(memory, 0, sizeof(memory));
	control.next_stamp = 0;
	ring->head = head;
	ring->tail = tail;
	struct ht_ring_producer producer = { .ring = ring, .place = place };
	ht_ring_rewind(&producer);
	return producer;
}

static size_t position(const uint64_t *word)
{
	return (size_t)(word - ring->words);
}

/* Publishes the words that are at the cursor. */
static void put(struct ht_ring_producer *producer, uint64_t header, size_t words)
{
	ht_ring_begin_event(producer, &control, header, words);
	ht_ring_publish(producer);
}

START_TEST(an_event_is_invisible_until_it_is_published)
{
	struct ht_ring_producer producer = producer_at(10, 10);
	ck_assert(!ht_ring_has_room(&producer, 2));
	ck_assert(ht_ring_make_room(&producer, 2).fits);
	ck_assert(ht_ring_has_room(&producer, 2));
	control.next_stamp = 77;
	ht_ring_begin_event(&producer, &control, ht_header(HT_EVENT_RELEASE, 0, 0), 2)[1] = 0xb10c;
	ck_assert_uint_eq(control.next_stamp, 78);
	ck_assert_uint_eq(ring->head, 10);

	ht_ring_publish(&producer);
	ck_assert_uint_eq(ring->head, 12);
	ck_assert_uint_eq(position(producer.cursor), 12);
	ck_assert_int_eq(ht_header_kind(ring->words[10]), HT_EVENT_RELEASE);
	ck_assert_int_eq(ht_header_distance(ring->words[10], 70), 7);
	ck_assert_uint_eq(ring->words[11], 0xb10c);
}
END_TEST

START_TEST(an_event_wraps_if_it_would_take_the_last_word)
{
	uint32_t size = ht_ring_capacity(place);
	struct ht_ring_producer producer = producer_at(size - 4, 100);
	ck_assert(ht_ring_make_room(&producer, 3).fits);
	ck_assert_uint_eq(position(producer.cursor), size - 4);
	ck_assert(!ht_ring_has_room(&producer, 4));

	ck_assert(ht_ring_make_room(&producer, 4).fits);
	ck_assert_uint_eq(position(producer.cursor), 0);
	ck_assert_uint_eq(ring->words[size - 4], HT_EVENT_WRAP);
	/* The writer learns of the wrap only together with the event that follows it. */
	ck_assert_uint_eq(ring->head, size - 4);
	put(&producer, HT_EVENT_NOTE, 4);
	ck_assert_uint_eq(ring->head, 4);
}
END_TEST

START_TEST(a_full_ring_never_looks_empty)
{
	struct ht_ring_producer producer = producer_at(20, 24);
	ck_assert(!ht_ring_make_room(&producer, 4).fits);
	ck_assert(!ht_ring_has_room(&producer, 1));
	ck_assert(ht_ring_make_room(&producer, 3).fits);
	ck_assert(!ht_ring_has_room(&producer, 4));

	/* Nor may a wrap bring the head up to the tail. */
	uint32_t end = ht_ring_capacity(place) - 1;
	producer = producer_at(end, 4);
	ck_assert(!ht_ring_make_room(&producer, 4).fits);
	ck_assert_uint_eq(position(producer.cursor), end);
	ck_assert_uint_eq(ring->words[end], 0);
	ring->tail = 5;
	ck_assert(ht_ring_make_room(&producer, 4).fits);
}
END_TEST

START_TEST(the_writer_is_woken_long_before_the_ring_is_full)
{
	uint32_t size = ht_ring_capacity(place);
	struct ht_ring_producer producer = producer_at(size - 100, size - 100);
	size_t written = 0;
	while (ht_ring_has_room(&producer, 2) ||
	       !ht_ring_make_room(&producer, 2).should_wake_writer) {
		ck_assert_uint_lt(written, size / 3);
		put(&producer, HT_EVENT_RELEASE, 2);
		written += 2;
	}
	ck_assert_uint_ge(written, size / 8 - 2);
}
END_TEST

START_TEST(rewinding_drops_an_event_that_was_abandoned_after_a_wrap)
{
	uint32_t head = ht_ring_capacity(place) - 5;
	struct ht_ring_producer producer = producer_at(head, head);
	ck_assert(ht_ring_make_room(&producer, 50).fits);
	ck_assert_uint_eq(position(producer.cursor), 0);

	ht_ring_rewind(&producer);
	ck_assert(!ht_ring_has_room(&producer, 1));
	ck_assert(ht_ring_make_room(&producer, 2).fits);
	put(&producer, HT_EVENT_RELEASE, 2);
	ck_assert_int_eq(ht_header_kind(ring->words[head]), HT_EVENT_RELEASE);
	ck_assert_uint_eq(ring->head, head + 2);
}
END_TEST

START_TEST(a_stamp_that_overflows_its_bits_spoils_nothing)
{
	const uint64_t wrap = (uint64_t)1 << (64 - HT_STAMP_SHIFT);
	const uint64_t fields = ht_header(HT_EVENT_ALLOC, HT_MAX_FRAMES + 1, HT_MAX_FRAMES + 1);
	struct ht_ring_producer producer = producer_at(0, 0);
	ck_assert(ht_ring_make_room(&producer, 4).fits);
	for (control.next_stamp = wrap - 2; control.next_stamp < wrap + 2;)
		put(&producer, fields, 1);
	for (int i = 0; i < 4; i++) {
		ck_assert_int_eq(ht_header_distance(ring->words[i], wrap - 2), i);
		ck_assert_int_eq(ht_header_distance(ring->words[i], wrap + 1), i - 3);
		ck_assert_uint_eq(ring->words[i] % ((uint64_t)1 << HT_STAMP_SHIFT), fields);
	}
}
END_TEST

/* Reads one event, whose words after the header all hold its number. */
static void consume(uint64_t number)
{
	ck_assert_uint_ne(ring->tail, ring->head);
	const uint64_t *event = ring->words + ring->tail;
	if (*event == HT_EVENT_WRAP)
		event = ring->words;
	size_t words = 1 + (*event >> HT_ADDED_SHIFT & HT_FRAME_COUNT_MASK), intact = 1;
	while (intact < words && event[intact] == number)
		intact++;
	ck_assert_int_eq(ht_header_distance(*event, number), 0);
	ck_assert_uint_eq(intact, words);
	ring->tail = (uint32_t)position(event + words);
	ck_assert_uint_lt(ring->tail, ht_ring_capacity(place));
}

START_TEST(random_traffic_arrives_whole_and_in_order)
{
	struct ht_ring_producer producer = producer_at(0, 0);
	uint64_t random = 12, produced = 0, consumed = 0, refusals = 0;
	while (produced < 20000) {
		size_t words = 1 + next_random(&random) % (produced % 8 ? 8 : LONGEST_EVENT);
		if (!ht_ring_has_room(&producer, words) &&
		    !ht_ring_make_room(&producer, words).fits) {
			refusals++;
			ck_assert_uint_lt(consumed, produced);
			for (uint64_t count = 1 + next_random(&random) % (produced - consumed);
			     count--;)
				consume(consumed++);
			continue;
		}
		for (size_t i = 1; i < words; i++)
			producer.cursor[i] = produced;
		put(&producer, ht_header(HT_EVENT_ALLOC, 0, words - 1), words);
		produced++;
	}
	while (consumed < produced)
		consume(consumed++);
	ck_assert_uint_eq(ring->tail, ring->head);
	ck_assert_uint_gt(refusals, 50);
}
END_TEST

int main(void)
{
	return run_unit_tests(
		"ring", (const TTest *[]){ an_event_is_invisible_until_it_is_published,
					   an_event_wraps_if_it_would_take_the_last_word,
					   a_full_ring_never_looks_empty,
					   the_writer_is_woken_long_before_the_ring_is_full,
					   rewinding_drops_an_event_that_was_abandoned_after_a_wrap,
					   a_stamp_that_overflows_its_bits_spoils_nothing,
					   random_traffic_arrives_whole_and_in_order, NULL });
}
