/* Which pace of compression follows which ratio. */
#include "preload/writer/compression/pace.h"

#include "tests/lib/unit.h"

static enum ht_pace pace_after(struct ht_pacer *pacer, double ratio, bool is_pressed)
{
	pacer->bytes_in = 1 << 20;
	pacer->bytes_out = (size_t)((double)pacer->bytes_in / ratio);
	pacer->pressed_bytes = is_pressed ? pacer->bytes_in : 0;
	ht_pacer_review(pacer);
	return pacer->pace;
}

START_TEST(only_irregular_text_gets_fast_compression_and_not_for_good)
{
	struct ht_pacer pacer = ht_pacer_start(16);
	ck_assert_int_eq(pace_after(&pacer, 2.5, false), HT_PACE_NORMAL);
	ck_assert_int_eq(pace_after(&pacer, 8, true), HT_PACE_NORMAL);
	ck_assert_int_eq(pace_after(&pacer, 4, true), HT_PACE_FAST);
	int fast_reviews = 0;
	while (fast_reviews < 100 && pace_after(&pacer, 2, true) == HT_PACE_FAST)
		fast_reviews++;
	ck_assert(fast_reviews > 1 && fast_reviews < 100);
	ck_assert_int_eq(pace_after(&pacer, 50, true), HT_PACE_THOROUGH);

	pacer = ht_pacer_start(2);
	ck_assert_int_eq(pace_after(&pacer, 4, false), HT_PACE_NORMAL);
	ck_assert_int_eq(pace_after(&pacer, 2.5, false), HT_PACE_FAST);
	ck_assert_int_eq(pace_after(&pacer, 4, false), HT_PACE_NORMAL);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { only_irregular_text_gets_fast_compression_and_not_for_good, NULL };
	return run_unit_tests("pace", tests);
}
