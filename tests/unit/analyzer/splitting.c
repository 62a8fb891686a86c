/* Every splitter that this processor can run must agree with the plain one, and that with the
 * decoder. */
#include "analyzer/read/split.h"
#include "common/format/decode.h"
#include "tests/lib/unit.h"

enum {
	ROUNDS = 300,
	MOST_LINES = 3000
};

static uint64_t seed = 1;

static unsigned below(unsigned count)
{
	return (unsigned)(next_random(&seed) % count);
}

/* One line in `rarity` has a flaw: a strange byte, a long field, or too few or too many fields. */
static void add_line(struct ht_text *text, unsigned rarity)
{
	static const char neighbours[] = " \n\t\r/:`gAF+-atc#\x00\xb1\xe1";
	size_t start = text->length;
	unsigned flaw = below(rarity) ? 0 : 1 + below(5);
	ht_text_append(text, &"+-at"[below(4)], 1);
	unsigned most_digits = flaw == 1 ? 12 : 1 + below(HT_SIMPLE_DIGITS);
	for (unsigned fields = flaw == 2 ? below(40) : 1 + below(1 + below(HT_SIMPLE_FIELDS));
	     fields; fields--) {
		ht_text_append(text, " ", 1);
		for (unsigned digits = 1 + below(most_digits); digits; digits--)
			ht_text_append(text, &"0123456789abcdef"[below(16)], 1);
	}
	if (flaw == 3)
		text->length = start + below(3);
	ht_text_append(text, "\n", 1);
	if (flaw >= 4)
		text->bytes[start + below((unsigned)(text->length - start - 1))] =
			(char)(flaw == 4 ? neighbours[below(sizeof(neighbours))]
					 : (char)below(256));
}

/* The copy has just the padding that is promised, and that looks like more lines. */
static char *make_text(size_t *length)
{
	struct ht_text text = { 0 };
	unsigned rarity = 1 + below(1 << below(8));
	for (unsigned lines = below(1 + below(MOST_LINES)); lines; lines--)
		add_line(&text, rarity);
	for (unsigned blank_lines = below(20) ? 0 : 2 * HT_STRETCH_BYTES; blank_lines;
	     blank_lines--)
		ht_text_append(&text, "\n", 1);
	*length = text.length;
	while (text.length < *length + HT_SPLIT_PADDING)
		add_line(&text, rarity);
	char *copy = memcpy(ht_new(char, *length + HT_SPLIT_PADDING), text.bytes,
			    *length + HT_SPLIT_PADDING);
	ht_text_deinit(&text);
	return copy;
}

static const struct ht_splitter *plain_splitter(void)
{
	const struct ht_splitter *const *splitter = ht_splitters;
	while (splitter[1])
		splitter++;
	return *splitter;
}

START_TEST(all_splitters_agree)
{
	struct ht_split_lines expected = { 0 }, found = { 0 };
	for (int round = 0; round < ROUNDS; round++) {
		size_t length;
		HT_AUTO_FREE char *text = make_text(&length);
		ht_split_text(plain_splitter(), text, length, &expected);
		for (size_t kind = 0; ht_splitters[kind]; kind++) {
			if (!ht_splitters[kind]->is_supported())
				continue;
			ht_split_text(ht_splitters[kind], text, length, &found);
			ck_assert_uint_eq(found.count, expected.count);
			size_t at = 0;
			for (size_t i = 0; i < found.count; i++, at = ht_next_line(text, at))
				if (memcmp(&found.items[i], &expected.items[i],
					   sizeof(found.items[i])) != 0)
					ck_abort_msg("splitter %zu differs at `%.40s`", kind,
						     text + at);
			ck_assert_uint_eq(at, length);
		}
	}
	free(expected.items);
	free(found.items);
}

/* Whether the decoder finds the same numbers in a simple line, and refuses it just if it lacks one.
 */
static bool is_decoded_alike(const struct ht_split_line *line, const char *text,
			     struct ht_decoder *decoder)
{
	for (size_t series = 0; series < HT_SERIES_COUNT; series++)
		decoder->next_index[series] = 1 << HT_SIMPLE_BITS;
	uint32_t thread = ht_field_or(line->fields[2], decoder->thread),
		 first = ht_first_field(line);
	struct ht_cursor cursor = { text };
	struct ht_record record;
	enum ht_record_type type = ht_record_type_of(decoder, ht_cursor_word(&cursor));
	struct ht_error *error = ht_record_decode(decoder, type, &cursor, &record);
	if (error) {
		ht_error_destroy(error);
		return line->fields[1] == HT_NO_FIELD &&
		       (ht_line_kind(line) == HT_LINE_TRACE ||
			ht_line_kind(line) == HT_LINE_ALLOCATION_INFO);
	}
	switch (ht_line_kind(line)) {
	case HT_LINE_ALLOCATION:
		return type == HT_RECORD_ALLOCATION && record.allocation.info == first &&
		       record.allocation.thread == thread && line->fields[1] == HT_NO_FIELD &&
		       line->fields[3] == HT_NO_FIELD;
	case HT_LINE_RELEASE:
		return type == HT_RECORD_RELEASE && record.release.info == first &&
		       record.release.age == ht_field_or(line->fields[1], 0) &&
		       record.release.thread == thread &&
		       record.release.owner == ht_field_or(line->fields[3], thread) &&
		       !record.release.temporary;
	case HT_LINE_TRACE:
		return type == HT_RECORD_TRACE && record.trace.ip == first &&
		       record.trace.parent == line->fields[1];
	default:
		return type == HT_RECORD_ALLOCATION_INFO && record.allocation_info.size == first &&
		       record.allocation_info.trace == line->fields[1] &&
		       record.allocation_info.requested == ht_field_or(line->fields[2], 0);
	}
}

START_TEST(simple_lines_have_the_decoders_numbers_and_others_are_left_to_it)
{
	struct ht_decoder decoder;
	ht_decoder_init(&decoder, false);
	decoder.is_heaptrace = true;
	struct ht_split_lines lines = { 0 };
	size_t others = 0, all = 0;
	for (int round = 0; round < ROUNDS; round++) {
		size_t length, at = 0;
		HT_AUTO_FREE char *text = make_text(&length);
		ht_split_text(plain_splitter(), text, length, &lines);
		ht_for_each (line, &lines) {
			bool is_other = ht_line_kind(line) == HT_LINE_OTHER;
			if (is_other ? line->fields[1] != at
				     : !is_decoded_alike(line, text + at, &decoder))
				ck_abort_msg("`%.40s` is split wrongly", text + at);
			others += is_other;
			at = ht_next_line(text, at);
		}
		all += lines.count;
	}
	ck_assert(others > all / 10 && others < all - all / 10);
	free(lines.items);
	ht_decoder_deinit(&decoder);
}

int main(void)
{
	return run_unit_tests(
		"splitting",
		(const TTest *[]){ all_splitters_agree,
				   simple_lines_have_the_decoders_numbers_and_others_are_left_to_it,
				   NULL });
}
