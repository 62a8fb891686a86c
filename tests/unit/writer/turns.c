/* Which waiting threads are woken, at made-up times. */
#include "preload/writer/ingest/turns.h"

#include "tests/lib/unit.h"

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
	ck_assert_int_lt(ht_turns_timeout_ns(&turns), 10 * ms);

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
	const TTest *tests[] = { threads_are_woken_in_turns_unless_all_are_stuck, NULL };
	return run_unit_tests("turns", tests);
}
