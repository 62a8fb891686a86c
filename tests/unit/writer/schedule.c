/* When residency readings are taken, for made-up runs. */
#include "preload/writer/memory/schedule.h"

#include "tests/lib/unit.h"

#define MS UINT64_C(1000000)
#define MIB (UINT64_C(1) << 20)

static struct ht_reading_schedule schedule;

static struct ht_reading_plan tick(uint64_t now_ms, uint64_t resident, uint64_t live)
{
	ht_schedule_observe(&schedule, resident, live);
	return ht_schedule_plan(&schedule, now_ms * MS,
				(struct ht_mappings_summary){ .can_read_residency = true });
}

/* As after a reading at time 0 that took 10 ms, and found 100 MiB resident and 50 MiB live. */
static void start(void)
{
	schedule = (struct ht_reading_schedule){ 0 };
	ht_schedule_observe(&schedule, 100 * MIB, 50 * MIB);
	ht_schedule_note_start(&schedule);
	ht_schedule_note_end(&schedule, 0, 0, 10 * MS);
	ht_schedule_note_totals(&schedule, 0, 100 * MIB, 50 * MIB);
}

START_TEST(a_reading_needs_a_change_and_a_rest)
{
	start();
	ck_assert_int_eq(tick(499, 90 * MIB, 50 * MIB).action, HT_PLAN_WAIT);
	ck_assert_int_eq(tick(500, 90 * MIB, 50 * MIB).action, HT_PLAN_READ);
	start();
	ck_assert_int_eq(tick(9000, 100 * MIB, 50 * MIB).action, HT_PLAN_WAIT);
}
END_TEST

START_TEST(a_new_peak_is_read_when_growth_pauses_or_before_a_release)
{
	start();
	struct ht_reading_plan plan = tick(10, 128 * MIB, 70 * MIB);
	ck_assert_int_eq(plan.action, HT_PLAN_WAIT);
	ck_assert_uint_eq(plan.read_before_bytes, 2 * MIB);
	plan = tick(20, 128 * MIB, 0);
	ck_assert_int_eq(plan.action, HT_PLAN_READ);
	ck_assert_uint_eq(plan.live, 70 * MIB);
	ck_assert_int_eq(tick(30, 128 * MIB, 0).action, HT_PLAN_WAIT);
}
END_TEST

START_TEST(a_lasting_change_of_the_live_bytes_repeats_the_totals_once)
{
	start();
	ck_assert_int_eq(tick(1000, 100 * MIB, 50 * MIB).action, HT_PLAN_WAIT);
	ck_assert_int_eq(tick(1030, 100 * MIB, MIB).action, HT_PLAN_WAIT);
	ck_assert_int_eq(tick(1040, 100 * MIB, MIB).action, HT_PLAN_REPEAT_TOTALS);
	ck_assert_int_eq(tick(2000, 100 * MIB, MIB).action, HT_PLAN_WAIT);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { a_reading_needs_a_change_and_a_rest,

				 a_new_peak_is_read_when_growth_pauses_or_before_a_release,
				 a_lasting_change_of_the_live_bytes_repeats_the_totals_once, NULL };
	return run_unit_tests("schedule", tests);
}
