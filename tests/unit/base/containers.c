#include <errno.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/index_map.h"
#include "common/base/text.h"
#include "tests/lib/unit.h"

START_TEST(index_map_agrees_with_an_array)
{
	enum {
		KEYS = 3000
	};
	static uint32_t expected[KEYS];
	struct ht_index_map map = { 0 };
	uint64_t random = 1;
	for (uint32_t step = 1; step < 50000; step++) {
		uint64_t key = next_random(&random) % KEYS;
		expected[key] = next_random(&random) % 3 ? step : 0;
		if (expected[key])
			ck_assert(ht_index_map_put(&map, key, step));
		else
			ht_index_map_remove(&map, key);
	}
	for (uint64_t key = 0; key < KEYS; key++)
		ck_assert_uint_eq(ht_index_map_get(&map, key), expected[key]);
	ht_index_map_deinit(&map);
}
END_TEST

START_TEST(printable_text_escapes_controls_and_stray_bytes)
{
	const char *raw = "a\n\xc3\xa9\xff\xed\xa0\x80\xc2\x9b\xe2\x82";
	struct ht_text text = { 0 };
	ht_text_append_printable(&text, raw, strlen(raw));
	ck_assert_str_eq(text.bytes, "a\\x0a\xc3\xa9\\xff\\xed\\xa0\\x80\\xc2\\x9b\\xe2\\x82");
	ht_text_deinit(&text);
}
END_TEST

START_TEST(printf_grows_the_buffer)
{
	struct ht_text text = { 0 };
	ht_text_printf(&text, "%1000d", 7);
	ck_assert_uint_eq(text.length, 1000);
	ck_assert_str_eq(text.bytes + 998, " 7");
	ht_text_deinit(&text);
}
END_TEST

START_TEST(errors_name_the_cause)
{
	struct ht_error *error = ht_error_from_errno(ENOENT, "cannot open %s", "x");
	ck_assert_str_eq(error->message, "cannot open x: No such file or directory");
	ht_error_destroy(error);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { index_map_agrees_with_an_array,
				 printable_text_escapes_controls_and_stray_bytes,
				 printf_grows_the_buffer, errors_name_the_cause, NULL };
	return run_unit_tests("common", tests);
}
