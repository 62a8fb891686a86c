/*
 * Splits lines with AVX2, with no branch on the tag or on the length or number of the fields, none
 * of which the processor can predict. Where a line has no digits decides its *shape*: a shuffle
 * that moves the digits of each field to the end of eight bytes, where they are all summed at once.
 *
 *   line       - 1a3 2 f\n
 *   shuffled   .....1a3 .......2 .......f ........
 */
#include "analyzer/read/split.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <pthread.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

enum {
	VECTOR_BYTES = 16,   /* The longest line that has a shape, with its newline. */
	FIRST_DIGIT = 2,     /* After the tag and a space. */
	FIELD_BYTES = 8,     /* In a shuffled line. */
	ZERO_BYTE = 0x80,    /* In a shuffle. */
	MAX_SHAPES = 512,    /* There are 420, and number 0 stands for none. */
	USUAL_NEWLINES = 12, /* In 64 bytes. */
};

struct line_shape {
	_Alignas(64) uint8_t shuffle[HT_SIMPLE_FIELDS * FIELD_BYTES];
	uint32_t missing[HT_SIMPLE_FIELDS]; /* HT_NO_FIELD or 0. */
};

/* What the tag changes in the fields. */
struct tag_rule {
	_Alignas(32) uint8_t shuffle[sizeof(struct ht_split_line)];
	uint32_t added[HT_SIMPLE_FIELDS];
};

/* By a bit for each space or newline from FIRST_DIGIT on. */
static uint16_t shape_numbers[1 << (VECTOR_BYTES - FIRST_DIGIT)];
static struct line_shape shapes[MAX_SHAPES];
static struct tag_rule tag_rules[UINT8_MAX + 1];

/* Returns false unless a simple line has its fields end at these bits. */
static bool make_shape(unsigned ends, struct line_shape *shape)
{
	memset(shape->shuffle, ZERO_BYTE, sizeof(shape->shuffle));
	for (int field = 0, start = 0; field < HT_SIMPLE_FIELDS; field++, ends &= ends - 1) {
		shape->missing[field] = ends ? 0 : HT_NO_FIELD;
		if (!ends)
			continue;
		int end = __builtin_ctz(ends);
		if (end == start || end - start > HT_SIMPLE_DIGITS)
			return false;
		for (int at = start; at < end; at++)
			shape->shuffle[(field + 1) * FIELD_BYTES - (end - at)] =
				(uint8_t)(FIRST_DIGIT + at);
		start = end + 1;
	}
	return !ends;
}

static void make_tag_rule(enum ht_line_kind kind, struct tag_rule *rule)
{
	static const int of_allocation[HT_SIMPLE_FIELDS] = { 0, -1, 1, -1 };
	for (int field = 0; field < HT_SIMPLE_FIELDS; field++) {
		int source = kind == HT_LINE_ALLOCATION ? of_allocation[field] : field;
		for (int byte = 0; byte < 4; byte++)
			rule->shuffle[4 * field + byte] =
				(uint8_t)(source < 0 ? ZERO_BYTE : 4 * source + byte);
		rule->added[field] = source < 0 ? HT_NO_FIELD : 0;
	}
	rule->added[0] = (uint32_t)kind << HT_SIMPLE_BITS;
}

static void make_tables(void)
{
	uint16_t count = 1;
	for (unsigned ends = 1; ends < HT_COUNT(shape_numbers); ends++)
		if (!(ends & ends >> 1) && make_shape(ends, &shapes[count]))
			shape_numbers[ends] = count++;
	for (size_t tag = 0; tag < HT_COUNT(tag_rules); tag++)
		make_tag_rule(ht_line_kind_of_tag((char)tag), &tag_rules[tag]);
}

static bool is_supported(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
	       __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

WITH_AVX2 static inline __m128i load_128(const void *bytes)
{
	return _mm_loadu_si128(bytes);
}

WITH_AVX2 static inline __m256i load_256(const void *bytes)
{
	return _mm256_loadu_si256(bytes);
}

WITH_AVX2 static inline uint64_t newlines_in_32(const char *at)
{
	return (uint32_t)_mm256_movemask_epi8(
		_mm256_cmpeq_epi8(load_256(at), _mm256_set1_epi8('\n')));
}

/* Stores the offset after each newline, and returns their count. */
WITH_AVX2 static size_t find_lines(const char *text, size_t from, size_t to, uint32_t *ret)
{
	uint32_t *next = ret;
	for (size_t at = from; at < to; at += 64) {
		uint64_t newlines = newlines_in_32(text + at) | newlines_in_32(text + at + 32)
									<< 32;
		if (to - at < 64)
			newlines = _bzhi_u64(newlines, (unsigned)(to - at));
		uint32_t *start = next;
		next += __builtin_popcountll(newlines);
		/* Storing too many costs less than a loop whose end is mispredicted. */
		do {
#pragma GCC unroll 12
			for (int i = 0; i < USUAL_NEWLINES; i++) {
				*start++ = (uint32_t)(at + 1 + _tzcnt_u64(newlines));
				newlines = _blsr_u64(newlines);
			}
		} while (newlines);
	}
	return (size_t)(next - ret);
}

/* Turns four runs of eight digits' values into four numbers. */
WITH_AVX2 static inline __m128i join_digits(__m256i digits)
{
	__m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x0110));
	__m128i bytes =
		_mm_packus_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
	return _mm_shuffle_epi8(
		bytes, _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12));
}

/* Returns false if the line has no shape. `length` includes its newline. */
WITH_AVX2 static inline bool split_short_line(const char *line, uint32_t length,
					      struct ht_split_line *ret)
{
	__m256i bytes = _mm256_broadcastsi128_si256(load_128(line));
	/* Of the two differences, the wrong one is the larger, since it is unsigned. */
	__m256i values = _mm256_and_si256(
		_mm256_min_epu8(_mm256_sub_epi8(bytes, _mm256_set1_epi8('0')),
				_mm256_sub_epi8(bytes, _mm256_set1_epi8('a' - 10))),
		_mm256_set1_epi8(0xf));
	/* A byte is a digit if its value turns back into it. */
	__m128i text = _mm256_castsi256_si128(bytes);
	__m128i digits =
		_mm_shuffle_epi8(load_128("0123456789abcdef"), _mm256_castsi256_si128(values));
	uint32_t others = ~(uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(text, digits));
	uint32_t spaces = (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8(' ')));
	/* Between the tag and the newline, all that is no digit must be a space, as is the first.
	 */
	if (length > VECTOR_BYTES || _bzhi_u32((others | 2) ^ spaces, length - 1) > 1)
		return false;
	uint32_t number = shape_numbers[_bzhi_u32(others, length) >> FIRST_DIGIT];
	const struct line_shape *shape = &shapes[number];
	const struct tag_rule *rule = &tag_rules[(uint8_t)*line];
	if (!number || rule->added[0] >> HT_SIMPLE_BITS == HT_LINE_OTHER)
		return false;
	__m128i fields = join_digits(_mm256_shuffle_epi8(values, load_256(shape->shuffle)));
	fields = _mm_or_si128(fields, load_128(shape->missing));
	fields = _mm_shuffle_epi8(fields, load_128(rule->shuffle));
	_mm_storeu_si128((void *)ret, _mm_or_si128(fields, load_128(rule->added)));
	return true;
}

WITH_AVX2 static size_t split(const char *text, size_t from, size_t to, struct ht_split_line *ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_tables);
	uint32_t starts[1 + HT_STRETCH_BYTES + HT_SPOILED_LINES];
	starts[0] = (uint32_t)from;
	size_t count = find_lines(text, from, to, starts + 1);
	for (size_t i = 0; i < count; i++) {
		/* The inner loop has no call, so that its constants stay in registers. */
		while (i < count &&
		       split_short_line(text + starts[i], starts[i + 1] - starts[i], &ret[i]))
			i++;
		if (i < count)
			ret[i] = ht_split_line(text, starts[i]);
	}
	return count;
}

const struct ht_splitter ht_avx2_splitter = { is_supported, split };

#endif
