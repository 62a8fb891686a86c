/* From events in the rings to records and totals. Threads 1 and 2 have rings 0 and 1. */
#include "tests/lib/unit.h"
#include "tests/unit/writer/fake_shim.h"

static void send_word(uint32_t ring, enum ht_event_kind kind, uint64_t word)
{
	put_word(ring, control->next_stamp, kind, word);
}

static void send_block(uint32_t ring, enum ht_event_kind kind, uint64_t address, uint64_t size)
{
	put_allocation(ring, control->next_stamp, kind, address, size, 0, NULL, 0);
}

static void bind_ring(uint32_t ring, uint32_t thread)
{
	struct ht_thread_note note = { .thread = thread };
	put_note(ring, control->next_stamp, HT_NOTE_THREAD_NESTED, &note, sizeof(note));
}

#define expect_text(text)                           \
	do {                                        \
		ck_assert(drain());                 \
		ck_assert_str_eq(new_text(), text); \
	} while (0)

static struct ht_heap_totals totals(void)
{
	return ht_heap_current_totals(&stages.heap);
}

static void expect_totals(struct ht_heap_totals expected)
{
	ck_assert_uint_eq(totals().allocations, expected.allocations);
	ck_assert_uint_eq(totals().temporary, expected.temporary);
	ck_assert_uint_eq(totals().live_bytes, expected.live_bytes);
	ck_assert_uint_eq(totals().peak_bytes, expected.peak_bytes);
}

/* It leaves an empty block live, to use up `a` record 0, which is special. */
static void start(struct ht_start settings)
{
	start_writer(settings);
	bind_ring(0, 1);
	bind_ring(1, 2);
	send_block(0, HT_EVENT_ALLOC, 8, 0);
	expect_text(settings.sample_bytes ? "a 0 0 0\n+ 0\n" : "a 0 0\n+ 0\n");
}

START_TEST(infos_are_numbered_by_first_use_and_the_first_is_not_shared)
{
	start((struct ht_start){ 0 });
	send_block(1, HT_EVENT_ALLOC, 0x100, 0x10);
	send_block(0, HT_EVENT_ALLOC, 0x200, 0x123456789);
	send_block(0, HT_EVENT_ALLOC, 0x300, 0x10);
	send_block(0, HT_EVENT_ALLOC, 0x400, 0);
	expect_text("a 10 0\n+ 1 2\na 123456789 0\n+ 2 1\n+ 1\na 0 0\n+ 3\n");
	ck_assert_uint_eq(totals().live_bytes, 0x1234567a9);
}
END_TEST

START_TEST(a_release_names_its_age_and_its_owner)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	send_block(0, HT_EVENT_ALLOC, 0x200, 0x20);
	send_word(0, HT_EVENT_RELEASE, 0x200);
	send_word(1, HT_EVENT_RELEASE, 0x200); /* No longer live, so it is ignored. */
	expect_text("a 10 0\n+ 1\na 20 0\n+ 2\n- 2\n");
	ht_print_tick(&stages.output, 0, 0);
	send_block(0, HT_EVENT_ALLOC, 0x200, 0x20);
	send_word(1, HT_EVENT_RELEASE, 0x100);
	put_note(1, control->next_stamp, HT_NOTE_MARK, &(struct ht_mark_note){ .name = "m" },
		 offsetof(struct ht_mark_note, name) + 1);
	send_word(0, HT_EVENT_RELEASE, 0x200);
	expect_text("c 0\n+ 2\n- 1 1 2 1\nc 0\n#mark m\n- 2 1 1\n");
	expect_totals(
		(struct ht_heap_totals){ .allocations = 4, .temporary = 1, .peak_bytes = 0x30 });
}
END_TEST

START_TEST(a_resized_block_may_lose_its_address_before_the_outcome)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	send_word(0, HT_EVENT_RESIZE_INTENT, 0x100);
	expect_text("a 10 0\n+ 1\n");
	ck_assert_uint_eq(totals().live_bytes, 0x10);
	send_block(1, HT_EVENT_ALLOC, 0x100, 0x20);
	send_block(0, HT_EVENT_RESIZED, 0x500, 0x40);
	expect_text("a 20 0\n+ 2 2\n- 1 0 1\na 40 0\n+ 3\n#realloc\n");
	send_word(1, HT_EVENT_RELEASE, 0x100);
	send_word(1, HT_EVENT_RELEASE, 0x100);
	expect_text("- 2 0 2\n");
	ck_assert_uint_eq(totals().live_bytes, 0x40);
	ck_assert_uint_eq(totals().peak_bytes, 0x60);
}
END_TEST

START_TEST(a_failed_resize_keeps_the_blocks_age_and_owner)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	expect_text("a 10 0\n+ 1\n");
	ht_print_tick(&stages.output, 0, 0);
	send_word(1, HT_EVENT_RESIZE_INTENT, 0x100);
	send_word(1, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_STAYS);
	expect_text("c 0\n");
	send_word(1, HT_EVENT_RELEASE, 0x100);
	expect_text("- 1 1 2 1\n");
}
END_TEST

START_TEST(outcomes_match_intents_innermost_first)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	send_block(0, HT_EVENT_ALLOC, 0x200, 0x20);
	expect_text("a 10 0\n+ 1\na 20 0\n+ 2\n");
	send_word(0, HT_EVENT_RESIZE_INTENT, 0x100);
	send_word(0, HT_EVENT_RESIZE_INTENT, 0x200);
	send_word(0, HT_EVENT_RESIZE_INTENT, 0x999);		 /* Not known to be live. */
	send_word(1, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_IS_GONE); /* That ring has no intent. */
	send_word(0, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_STAYS);
	send_word(0, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_IS_GONE);
	send_word(0, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_WAS_TEMPORARY);
	expect_text("- 2\n- 1 0 1 1 1\n");
}
END_TEST

START_TEST(a_rings_next_thread_inherits_nothing)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	send_word(0, HT_EVENT_RESIZE_INTENT, 0x100);
	bind_ring(0, 3);
	send_block(0, HT_EVENT_RESIZED, 0x200, 0x10);
	send_word(0, HT_EVENT_RELEASE, 0x200);
	expect_text("a 10 0\n+ 1\n+ 1 3\n- 1\n");
}
END_TEST

START_TEST(a_duplicate_address_releases_the_older_block)
{
	start((struct ht_start){ 0 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x20);
	send_block(0, HT_EVENT_ALLOC, 0x100, 0x10);
	expect_text("a 20 0\n+ 1\n- 1\na 10 0\n+ 2\n");
	send_block(0, HT_EVENT_RESIZED, 0x100, 0x10);
	send_word(0, HT_EVENT_RELEASE, 0x100);
	send_word(0, HT_EVENT_RELEASE, 0x100);
	expect_text("- 2\n+ 2\n- 2\n");
	ck_assert_uint_eq(totals().peak_bytes, 0x20);
	ck_assert_uint_eq(stages.dispatcher.audit.missed_bytes, 0x30);
}
END_TEST

START_TEST(layered_allocators_share_an_address_but_the_pile_stays_small)
{
	start((struct ht_start){ 0 });
	stages.dispatcher.audit.allocators = 2;
	for (int round = 0; round < 100; round++) {
		send_block(0, HT_EVENT_ALLOC, 0x10000, 0x4000);
		send_block(0, HT_EVENT_ALLOC, 0x10000, 0x1000);
		send_block(0, HT_EVENT_ALLOC, 0x10000, 0x10);
		ck_assert(drain());
		ck_assert_uint_eq(totals().live_bytes, 0x5010);
		ck_assert_uint_eq(stages.dispatcher.audit.missed_blocks, round * 2);
		send_word(0, HT_EVENT_RELEASE, 0x10000);
	}
	send_word(0, HT_EVENT_RELEASE, 0x10000);
	ck_assert(drain());
	ck_assert_uint_eq(totals().live_bytes, 0x4000);
}
END_TEST

START_TEST(samples_are_weighted)
{
	/* 1000 bytes are chosen with a chance of 1 - 1/e, and so stand for 1582. */
	start((struct ht_start){ .sample_bytes = 1000 });
	send_block(0, HT_EVENT_ALLOC, 0x100, 1000);
	send_block(0, HT_EVENT_ALLOC, 0x200, 1000);
	send_word(0, HT_EVENT_RELEASE_TEMPORARY, 0x200);
	expect_text("a 62e 0 3e8\n+ 1\n+ 1\n- 1 0 1 1 1\n");
	expect_totals((struct ht_heap_totals){ 3, 1, 1582, 3164 });
}
END_TEST

int main(void)
{
	const TTest *tests[] = { infos_are_numbered_by_first_use_and_the_first_is_not_shared,
				 a_release_names_its_age_and_its_owner,
				 a_resized_block_may_lose_its_address_before_the_outcome,
				 a_failed_resize_keeps_the_blocks_age_and_owner,
				 outcomes_match_intents_innermost_first,
				 a_rings_next_thread_inherits_nothing,
				 a_duplicate_address_releases_the_older_block,
				 layered_allocators_share_an_address_but_the_pile_stays_small,
				 samples_are_weighted,
				 NULL };
	return run_unit_tests("accounting", tests);
}
