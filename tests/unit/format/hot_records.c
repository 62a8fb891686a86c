/* The inline emitters and decoders must agree with those that the table drives. */
#include <inttypes.h>
#include <stdio.h>

#include "common/format/decode_hot.h"
#include "common/format/emit.h"
#include "common/format/emit_hot.h"
#include "tests/lib/unit.h"

enum {
	ROUNDS = 20000,
	DEFINED = 0x1000 /* Indices below this are valid in every series. */
};

static uint64_t seed = 1;

static bool one_in(unsigned count)
{
	return next_random(&seed) % count == 0;
}

/* Every length up to `bits` is as likely as any other. */
static uint64_t any_number(unsigned bits)
{
	uint64_t shift = 64 - bits + next_random(&seed) % bits;
	return next_random(&seed) >> shift;
}

static void expect_line(const char *line, const char *end, struct ht_record record)
{
	struct ht_text expected = { 0 };
	ht_record_emit(&expected, &record);
	ck_assert_msg((size_t)(end - line) == expected.length &&
			      !memcmp(line, expected.bytes, expected.length),
		      "`%.*s` is not `%s`", (int)(end - line), line, expected.bytes);
	ht_text_deinit(&expected);
}

START_TEST(numbers_are_written_as_printf_does)
{
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t number = round < 1 << 13 ? (uint64_t)round : any_number(64);
		char written[32], expected[32];
		*ht_hex_put(written, number) = '\0';
		snprintf(expected, sizeof(expected), "%" PRIx64, number);
		ck_assert_str_eq(written, expected);
	}
}

START_TEST(definitions_are_emitted_alike)
{
	char line[HT_HOT_RECORD_ROOM];
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t size = any_number(64), requested = one_in(2) ? any_number(64) : 0;
		uint32_t trace = (uint32_t)any_number(32), ip = (uint32_t)any_number(32);
		expect_line(line, ht_emit_trace(line, ip, trace),
			    (struct ht_record){ HT_RECORD_TRACE, .trace = { ip, trace } });
		expect_line(line, ht_emit_allocation_info(line, size, trace, requested, requested),
			    (struct ht_record){ HT_RECORD_ALLOCATION_INFO,
						.allocation_info = { size, trace, requested } });
	}
}

START_TEST(events_are_emitted_alike)
{
	char line[HT_HOT_RECORD_ROOM];
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t thread = (uint32_t)any_number(32) | 1;
		struct ht_thread_field field = ht_thread_field_of(thread);
		struct ht_hot_release hot = { .info = (uint32_t)any_number(32),
					      .age = one_in(2) ? (uint32_t)any_number(32) : 0,
					      .thread = &field,
					      .is_other_thread = one_in(2),
					      .owner = (uint32_t)any_number(32) | 1,
					      .is_other_owner = one_in(3),
					      .is_temporary = one_in(3) };
		struct ht_event_record event = { .info = hot.info,
						 .thread = hot.is_other_thread ? thread : 0 };
		expect_line(line, ht_emit_allocation(line, hot.info, &field, hot.is_other_thread),
			    (struct ht_record){ HT_RECORD_ALLOCATION, .allocation = event });

		event.age = hot.age;
		event.temporary = hot.is_temporary;
		if (hot.is_other_owner || hot.is_temporary) {
			event.thread = thread;
			event.owner = hot.owner;
		}
		expect_line(line, ht_emit_release(line, hot),
			    (struct ht_record){ HT_RECORD_RELEASE, .release = event });
	}
}

/* Mostly sound, with padding after it. */
static void make_line(struct ht_text *line)
{
	static const char *const oddities[] = { " ", "\t1", " z", "g", " 0A", "\r" };
	line->length = 0;
	ht_text_append(line, &"+-at"[next_random(&seed) % 4], 1);
	for (uint64_t fields = next_random(&seed) % 7; fields; fields--) {
		if (one_in(12))
			ht_text_printf(line, "%s",
				       oddities[next_random(&seed) % HT_COUNT(oddities)]);
		else
			ht_text_printf(line, " %" PRIx64, any_number(one_in(4) ? 64 : 13));
	}
	ht_text_printf(line, "\n%8s", "");
}

static void start_decoder(struct ht_decoder *decoder)
{
	ht_decoder_init(decoder, true);
	for (size_t series = 0; series < HT_SERIES_COUNT; series++)
		decoder->next_index[series] = DEFINED;
}

static struct ht_record decode_by_table(struct ht_decoder *decoder, const char *line)
{
	struct ht_record record;
	memset(&record, 0, sizeof(record));
	struct ht_cursor cursor = { line };
	enum ht_record_type type = ht_record_type_of(decoder, ht_cursor_word(&cursor));
	ck_assert_int_ne(type, HT_RECORD_UNKNOWN);
	ck_assert_msg(!ht_record_decode(decoder, type, &cursor, &record),
		      "only the table refuses %s", line);
	return record;
}

START_TEST(raw_lines_are_decoded_alike)
{
	struct ht_text text = { 0 };
	struct ht_decoder decoder;
	start_decoder(&decoder);
	size_t taken = 0;
	for (int round = 0; round < ROUNDS; round++) {
		make_line(&text);
		struct ht_record hot;
		memset(&hot, 0, sizeof(hot));
		if (!ht_decode_raw_event(text.bytes, &hot))
			continue;
		struct ht_record plain = decode_by_table(&decoder, text.bytes);
		ck_assert_int_eq(hot.type, plain.type);
		/* This member is the largest of the three. */
		ck_assert_mem_eq(&hot.raw_allocation, &plain.raw_allocation,
				 sizeof(hot.raw_allocation));
		taken++;
	}
	ck_assert_uint_gt(taken, ROUNDS / 10);
	ht_text_deinit(&text);
}

int main(void)
{
	return run_unit_tests("hot_records",
			      (const TTest *[]){ numbers_are_written_as_printf_does,
						 definitions_are_emitted_alike,
						 events_are_emitted_alike,
						 raw_lines_are_decoded_alike, NULL });
}
