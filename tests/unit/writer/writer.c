#include "preload/writer/failure.h"
#include "preload/writer/live_blocks.h"
#include "preload/writer/pace.h"
#include "preload/writer/turns.h"
#include "tests/lib/unit.h"

void ht_fail_for_memory(void)
{
	ck_abort_msg("out of memory");
	abort();
}

START_TEST(old_blocks_agree_with_an_array)
{
	enum {
		ADDRESSES = 20000
	};
	static struct ht_block expected[ADDRESSES];
	static struct ht_old_blocks blocks;
	uint64_t random = 1;
	for (uint32_t step = 0; step < 300000; step++) {
		size_t index = next_random(&random) % ADDRESSES;
		/* Crowded pages, unaligned addresses, and pages that hold a single block. */
		uint64_t address = index % 4 ? index * 7 : (index + 1000) << 16;
		if (expected[index].site || step % 3 == 0) {
			struct ht_block taken = ht_old_blocks_take(&blocks, address);
			ck_assert_mem_eq(&taken, &expected[index], sizeof(taken));
			expected[index] = (struct ht_block){ 0 };
		} else {
			expected[index] = (struct ht_block){ step / 1000, step % 2, 1 + step % 5 };
			ck_assert(ht_old_blocks_add(&blocks, address, expected[index]));
		}
	}
	ck_assert_uint_le(blocks.cohorts.count, ADDRESSES);
	ht_old_blocks_deinit(&blocks);
}
END_TEST

enum {
	LIVE_ADDRESSES = 6000,
	MOST_NAMESAKES = 3
};

/* Crowds a few lines of the young table, with blocks that have their own slots all over them. */
static void pick_crowded_addresses(const struct ht_live_blocks *live, uint64_t *addresses)
{
	uint64_t address = 0;
	for (size_t count = 0; count < LIVE_ADDRESSES;)
		if (ht_young_slot(live, address += 8) - live->young < LIVE_ADDRESSES / 4)
			addresses[count++] = address;
}

START_TEST(live_blocks_give_back_the_newest_at_an_address)
{
	static struct ht_live_blocks live;
	static uint64_t addresses[LIVE_ADDRESSES];
	static struct ht_block expected[LIVE_ADDRESSES][MOST_NAMESAKES + 1];
	static size_t counts[LIVE_ADDRESSES];
	ht_live_blocks_init(&live, false);
	pick_crowded_addresses(&live, addresses);
	uint64_t random = 1;
	size_t steps_aside = 0;
	for (uint32_t step = 1; step < 300000; step++) {
		size_t index = next_random(&random) % LIVE_ADDRESSES, *count = &counts[index];
		if (*count == MOST_NAMESAKES || next_random(&random) % 3) {
			struct ht_block taken = ht_live_blocks_take(&live, addresses[index]);
			ck_assert_mem_eq(&taken, &expected[index][*count], sizeof(taken));
			*count -= *count > 0;
		} else {
			struct ht_birth birth = { step / 100, step % 2 };
			expected[index][++*count] =
				(struct ht_block){ birth.tick, birth.thread, step };
			uint32_t number = ht_live_blocks_number_birth(&live, birth);
			ht_live_blocks_add(
				&live, (struct ht_young_block){ addresses[index], step, number });
		}
		ht_live_blocks_review(&live, 1);
		steps_aside += live.credit != 0;
	}
	ck_assert_uint_gt(steps_aside, 100000);
}
END_TEST

static enum ht_pace pace_after(struct ht_pacer *pacer, double ratio, bool is_parallel)
{
	pacer->bytes_in = 1 << 20;
	pacer->bytes_out = (size_t)((double)pacer->bytes_in / ratio);
	pacer->parallel_bytes = is_parallel ? pacer->bytes_in : 0;
	ht_pacer_review(pacer);
	return pacer->pace;
}

START_TEST(only_irregular_text_is_skimmed_and_not_for_good)
{
	struct ht_pacer pacer = ht_pacer_start(16);
	ck_assert_int_eq(pace_after(&pacer, 2.5, false), HT_PACE_QUICK);
	ck_assert_int_eq(pace_after(&pacer, 8, true), HT_PACE_QUICK);
	ck_assert_int_eq(pace_after(&pacer, 4, true), HT_PACE_SKIM);
	int skims = 0;
	while (skims < 100 && pace_after(&pacer, 2, true) == HT_PACE_SKIM)
		skims++;
	ck_assert(skims > 1 && skims < 100);
	ck_assert_int_eq(pace_after(&pacer, 50, true), HT_PACE_THOROUGH);

	pacer = ht_pacer_start(2);
	ck_assert_int_eq(pace_after(&pacer, 4, false), HT_PACE_QUICK);
	ck_assert_int_eq(pace_after(&pacer, 2.5, false), HT_PACE_SKIM);
	ck_assert_int_eq(pace_after(&pacer, 4, false), HT_PACE_QUICK);
}
END_TEST

enum {
	WAITERS = 5
};

static struct ht_ring rings[WAITERS];

/* A bit for each. */
static unsigned still_waiting(void)
{
	unsigned bits = 0;
	for (size_t i = 0; i < WAITERS; i++)
		bits |= rings[i].waiting << i;
	return bits;
}

START_TEST(threads_are_woken_in_turns_unless_all_are_stuck)
{
	const uint64_t ms = 1000000;
	const struct ht_traced_process unreadable = { .proc_fd = -1 };
	struct ht_turn turn[WAITERS];
	struct ht_turns turns = ht_turns_start(1);
	for (size_t i = 0; i < WAITERS; i++) {
		rings[i].waiting = 1;
		turn[i] = (struct ht_turn){ .ring = &rings[i] };
		ht_turns_offer(&turns, &turn[i]);
	}
	ht_turns_review(&turns, &unreadable, ms);
	ck_assert_uint_eq(still_waiting(), 0x1c);
	ck_assert_int_lt(ht_turns_patience_ns(&turns), 10 * ms);

	turn[0].words += 1 << 30;
	turn[1].words += 10000;
	ht_turns_review(&turns, &unreadable, 2 * ms);
	ck_assert_uint_eq(still_waiting(), 0x18);
	rings[0].waiting = rings[1].waiting = 1;
	ht_turns_offer(&turns, &turn[0]);
	ht_turns_offer(&turns, &turn[1]);
	ck_assert_uint_eq(still_waiting(), 0x19);

	/* A turn ends in time, however little it was used. */
	turn[1].words += 10000;
	turn[2].words += 10000;
	ht_turns_review(&turns, &unreadable, 100 * ms);
	ck_assert_uint_eq(still_waiting(), 0x11);

	/* A trickle counts as silence. */
	ht_turns_review(&turns, &unreadable, 100 * ms);
	rings[1].waiting = 1;
	ht_turns_offer(&turns, &turn[1]);
	turn[2].words += 10;
	turn[3].words += 10;
	ht_turns_review(&turns, &unreadable, 102 * ms);
	ck_assert_uint_eq(still_waiting(), 0);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { old_blocks_agree_with_an_array,
				 live_blocks_give_back_the_newest_at_an_address,
				 only_irregular_text_is_skimmed_and_not_for_good,
				 threads_are_woken_in_turns_unless_all_are_stuck, NULL };
	return run_unit_tests("writer", tests);
}
