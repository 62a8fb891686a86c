/* The spellings of sizes and durations, and what each one means. */
#include <string.h>

#include "common/base/compiler.h"
#include "common/base/duration.h"
#include "common/base/size.h"
#include "tests/lib/unit.h"

START_TEST(sizes)
{
	static const struct {
		const char *text;
		uint64_t decimal;
		uint64_t binary;
		bool has_byte_unit;
		bool has_fraction;
	} cases[] = {
		{ "0", .decimal = 0, .binary = 0 },
		{ "007", .decimal = 7, .binary = 7 },
		{ "4096b", 4096, 4096, .has_byte_unit = true },
		{ "4096iB", 4096, 4096, .has_byte_unit = true },
		{ "512K", .decimal = 512000, .binary = 524288 },
		{ "512kb", 512000, 524288, .has_byte_unit = true },
		{ "2MIB", 2 << 20, 2 << 20, .has_byte_unit = true },
		{ "1.5Ki", .decimal = 1536, .binary = 1536 },
		{ "1.1M", .decimal = 1100000, .binary = 1153434 },
		{ ".5g", .decimal = 500000000, .binary = 1 << 29 },
		{ "1.T", .decimal = 1000000000000, .binary = UINT64_C(1) << 40 },
		{ " 3\tkB ", 3000, 3072, .has_byte_unit = true },
		{ "0.0005K", .decimal = 1, .binary = 1 },
		{ "0.00049999999999999999999999K", .decimal = 0, .binary = 1 },
		{ "2.000", .decimal = 2, .binary = 2 },
		{ "2.9", 2, 2, .has_fraction = true },
		{ "18446744073709551614", .decimal = UINT64_MAX - 1, .binary = UINT64_MAX - 1 },
		{ "18446744073709551616", .decimal = UINT64_MAX, .binary = UINT64_MAX },
		{ "16777216T", .decimal = UINT64_C(16777216000000000000), .binary = UINT64_MAX },
	};
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		struct ht_size decimal, binary;
		ck_assert_msg(ht_parse_size(cases[i].text, HT_KILO_DECIMAL, &decimal) &&
				      ht_parse_size(cases[i].text, HT_KILO_BINARY, &binary),
			      "'%s' is refused", cases[i].text);
		ck_assert_uint_eq(decimal.value, cases[i].decimal);
		ck_assert_uint_eq(binary.value, cases[i].binary);
		ck_assert_int_eq(binary.has_byte_unit, cases[i].has_byte_unit);
		ck_assert_int_eq(binary.has_fraction, cases[i].has_fraction);
		ck_assert_int_eq(binary.has_point, strchr(cases[i].text, '.') != NULL);
	}
}
END_TEST

START_TEST(words_that_are_not_sizes)
{
	static const char *const words[] = { "",    " ",   ".",	  "K",	 "-1",	 "+1",
					     "1e3", "0x1", "1i",  "7X",	 "1KK",	 "1BK",
					     "1P",  "1,5", "1 2", "1..", "1KiBs" };
	for (size_t i = 0; i < HT_COUNT(words); i++) {
		struct ht_size size = { .value = 77 };
		ck_assert_msg(!ht_parse_size(words[i], HT_KILO_BINARY, &size), "'%s'", words[i]);
		ck_assert_uint_eq(size.value, 77);
	}
}
END_TEST

START_TEST(durations)
{
	enum {
		REFUSED = -1
	};
	static const struct {
		const char *text;
		int64_t any;
		int64_t plain;
	} cases[] = {
		{ "0", 0, 0 },
		{ "30", 30000, 30000 },
		{ "200ms", 200, 200 },
		{ "1.9ms", 1, 1 },
		{ "1.001s", 1001, 1001 },
		{ ".5m", 30000, 30000 },
		{ "2 min", 120000, 120000 },
		{ "1.h", 3600000, 3600000 },
		{ "999999999999ms", 999999999999, 999999999999 },
		{ "1000000000000ms", 1000000000000, REFUSED },
		{ "1e3ms", 1000, REFUSED },
		{ "1e3", 1000000, REFUSED },
		{ "+5s", 5000, REFUSED },
		{ " 5s", 5000, REFUSED },
		{ "0x10", 16000, REFUSED },
		{ "1e16", REFUSED, REFUSED },
		{ "inf", REFUSED, REFUSED },
		{ "nan", REFUSED, REFUSED },
		{ "-1s", REFUSED, REFUSED },
		{ "", REFUSED, REFUSED },
		{ "s", REFUSED, REFUSED },
		{ "5S", REFUSED, REFUSED },
		{ "3days", 259200000, 259200000 },
		{ "1h30m", 5400000, 5400000 },
		{ "3weeks", REFUSED, REFUSED },
		{ "1m30", REFUSED, REFUSED },
	};
	for (size_t i = 0; i < HT_COUNT(cases); i++) {
		int64_t any = REFUSED, plain = REFUSED;
		ck_assert_int_eq(ht_parse_duration(cases[i].text, HT_DURATION_ANY_NUMBER, &any),
				 cases[i].any != REFUSED);
		ck_assert_int_eq(ht_parse_duration(cases[i].text, HT_DURATION_PLAIN_NUMBER, &plain),
				 cases[i].plain != REFUSED);
		ck_assert_int_eq(any, cases[i].any);
		ck_assert_int_eq(plain, cases[i].plain);
	}
}
END_TEST

int main(void)
{
	return run_unit_tests(
		"spellings", (const TTest *[]){ sizes, words_that_are_not_sizes, durations, NULL });
}
