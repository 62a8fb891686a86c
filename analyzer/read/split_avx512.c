/*
 * Splits up to eight lines at a time with AVX-512, from a *window* of 64 bytes. Every space or
 * newline ends a word, and a line's first word is its tag. The fields of the lines are 32 *slots*.
 *
 *   window        + 1a3\n- 2 f\n
 *   word_ends     1 5 7 9 11       where in the window each word ends
 *   first_words   0 2 5            which word each line starts with
 *
 * From those two lists, permutations give each slot the range of its digits, and then the digits.
 * All lines are taken for simple, and those that turn out not to be are done again in plain C.
 */
#include "analyzer/read/split.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <pthread.h>

#define WITH_AVX512     \
	__attribute__(( \
		target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,lzcnt,popcnt,prfchw")))
/* The bytes of the slots that are the first of their lines. */
#define FIRST_SLOTS UINT64_C(0x11111111)
/* The top byte of each 32-bit lane. */
#define TOP_BYTES UINT64_C(0x8888888888888888)

enum {
	WINDOW_BYTES = 64,
	WINDOW_LINES = 8,
	LINES_PREFETCHED = 128,
	VECTOR_SLOTS = 16,
	TOP_BIT = 0x80,
	NO_WORD = 64 /* Added to the number of any word, it gives that of none. */
};

/* For looking up the ASCII bytes of a window. */
struct ascii_table {
	__m512i low;
	__m512i high;
};

struct window_constants {
	struct ascii_table digit_values; /* TOP_BIT for a byte that is no digit. */
	struct ascii_table kinds;	 /* The top byte of the first field, by the tag. */
	__m512i positions;		 /* 0, 1, 2 and so on. */
	__m512i quarters;		 /* 0, 0, 0, 0, 1 and so on. */
};

static struct window_constants shared_constants;

static bool is_supported(void)
{
	return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
	       __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("bmi2");
}

static uint8_t top_byte_of(enum ht_line_kind kind)
{
	return (uint8_t)(kind << (HT_SIMPLE_BITS - 24));
}

static void make_constants(void)
{
	uint8_t values[TOP_BIT], kinds[TOP_BIT], positions[TOP_BIT], quarters[TOP_BIT];
	for (int byte = 0; byte < TOP_BIT; byte++) {
		values[byte] = TOP_BIT;
		kinds[byte] = top_byte_of(ht_line_kind_of_tag((char)byte));
		positions[byte] = (uint8_t)byte;
		quarters[byte] = (uint8_t)(byte / 4);
	}
	for (uint8_t value = 0; value < 16; value++)
		values[(uint8_t) "0123456789abcdef"[value]] = value;
	memcpy(&shared_constants.digit_values, values, sizeof(values));
	memcpy(&shared_constants.kinds, kinds, sizeof(kinds));
	memcpy(&shared_constants.positions, positions, WINDOW_BYTES);
	memcpy(&shared_constants.quarters, quarters, WINDOW_BYTES);
}

WITH_AVX512 static inline __m512i look_up(struct ascii_table table, __m512i bytes)
{
	return _mm512_permutex2var_epi8(table.low, bytes, table.high);
}

WITH_AVX512 static inline __m512i pick(__m512i from, __m512i indices)
{
	return _mm512_permutexvar_epi8(indices, from);
}

WITH_AVX512 static inline __m512i plus(__m512i bytes, char amount)
{
	return _mm512_add_epi8(bytes, _mm512_set1_epi8(amount));
}

WITH_AVX512 static inline __m512i repeat(int a, int b, int c, int d)
{
	return _mm512_set1_epi32((int)((uint8_t)a | (uint8_t)b << 8 | (uint8_t)c << 16 |
				       (uint32_t)(uint8_t)d << 24));
}

WITH_AVX512 static inline uint64_t equal_to(__m512i bytes, uint8_t byte)
{
	return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8((char)byte));
}

/* Each of these has a byte for each slot. */
struct window_slots {
	__m512i before; /* The position of the space before the digits. */
	__m512i ends;	/* 0 for a field that is missing. */
	__m512i top_bytes;
};

/* In each lane, the value of the four digits at those positions that lie after `before`. */
WITH_AVX512 static inline __m512i join_digits(__m512i values, __m512i positions, __m512i before)
{
	__m512i digits = _mm512_maskz_permutexvar_epi8(_mm512_cmpgt_epi8_mask(positions, before),
						       positions, values);
	return _mm512_madd_epi16(_mm512_maddubs_epi16(digits, repeat(1, 16, 1, 16)),
				 _mm512_set1_epi32(256 << 16 | 1));
}

/* `lanes` has the number of a slot in all four bytes of each lane. */
WITH_AVX512 static inline void store_slots(const struct window_slots *slots, __m512i lanes,
					   __m512i values, struct ht_split_line *ret)
{
	__m512i before = pick(slots->before, lanes);
	__m512i last_four = _mm512_sub_epi8(pick(slots->ends, lanes), repeat(1, 2, 3, 4));
	__m512i low = join_digits(values, last_four, before);
	__m512i high = _mm512_slli_epi32(join_digits(values, plus(last_four, -4), before), 16);
	__m512i top = _mm512_maskz_permutexvar_epi8(TOP_BYTES, lanes, slots->top_bytes);
	_mm512_storeu_si512(ret, _mm512_or_si512(_mm512_or_si512(low, high), top));
}

static inline uint64_t runs_of_eight(uint64_t bits)
{
	bits &= bits << 1;
	bits &= bits << 2;
	return bits & bits << 4;
}

/* Returns a bit for some byte of each line that is not simple. Bits past the lines mean nothing. */
WITH_AVX512 static inline uint64_t split_window(const struct window_constants *constants,
						__m512i bytes, uint64_t newlines,
						struct ht_split_line *ret)
{
	uint64_t spaces = equal_to(bytes, ' '), blanks = spaces | newlines;
	uint64_t tags = newlines << 1 | 1;
	__m512i values = look_up(constants->digit_values, bytes);
	__m512i kinds = look_up(constants->kinds, bytes);
	__m512i word_ends = _mm512_maskz_compress_epi8(blanks, constants->positions);
	__m512i first_words = _mm512_maskz_compress_epi8(_pext_u64(newlines, blanks) << 1 | 1,
							 constants->positions);

	/* From here on, a byte is of a slot. */
	__m512i kind = pick(_mm512_maskz_compress_epi8(tags, kinds), constants->quarters);
	__m512i tag_word = pick(first_words, constants->quarters);
	__m512i line_end = pick(first_words, plus(constants->quarters, 1));
	__m512i word = _mm512_add_epi8(
		tag_word,
		_mm512_mask_blend_epi8(equal_to(kind, top_byte_of(HT_LINE_ALLOCATION)),
				       repeat(1, 2, 3, 4), repeat(1, NO_WORD, 2, NO_WORD)));
	uint64_t is_present = _mm512_cmplt_epu8_mask(word, line_end);
	struct window_slots slots = {
		.before = pick(word_ends, plus(word, -1)),
		.ends = _mm512_maskz_permutexvar_epi8(is_present, word, word_ends),
		.top_bytes = _mm512_mask_blend_epi8(is_present, _mm512_set1_epi8((char)TOP_BIT),
						    _mm512_and_si512(kind, repeat(-1, 0, 0, 0)))
	};
	store_slots(&slots, constants->quarters, values, ret);
	store_slots(&slots, plus(constants->quarters, VECTOR_SLOTS), values,
		    ret + WINDOW_LINES / 2);

	uint64_t digits = ~(_mm512_movepi8_mask(values) | tags);
	uint64_t is_too_long =
		_mm512_cmpgt_epu8_mask(line_end, plus(tag_word, 1 + HT_SIMPLE_FIELDS));
	return _mm512_movepi8_mask(bytes) | ~(digits | blanks | tags) | (blanks & blanks << 1) |
	       (tags & equal_to(kinds, top_byte_of(HT_LINE_OTHER))) | (tags << 1 & ~spaces) |
	       runs_of_eight(digits) | _pdep_u64(_pext_u64(is_too_long, FIRST_SLOTS), newlines);
}

static void redo_lines(const char *text, size_t at, uint64_t newlines, uint64_t flaws,
		       struct ht_split_line *ret)
{
	for (size_t start = at; flaws && newlines; newlines &= newlines - 1, ret++) {
		uint64_t so_far = newlines ^ (newlines - 1);
		if (flaws & so_far)
			*ret = ht_split_line(text, start);
		flaws &= ~so_far;
		start = at + (size_t)__builtin_ctzll(newlines) + 1;
	}
}

WITH_AVX512 static size_t split(const char *text, size_t from, size_t to, struct ht_split_line *ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_constants);
	const struct window_constants constants = shared_constants;
	struct ht_split_line *next = ret;
	for (size_t at = from; at < to;) {
		uint64_t newlines, flaws = 0;
		size_t length = 0;
		/* This loop has no call, so that the constants stay in registers. */
		for (;; at += length, next += __builtin_popcountll(newlines)) {
			/* Another core has read these lines last. */
			__builtin_prefetch(next + LINES_PREFETCHED, 1);
			__builtin_prefetch(next + LINES_PREFETCHED + WINDOW_LINES / 2, 1);
			__m512i bytes = _mm512_loadu_si512(text + at);
			newlines = _pdep_u64((1 << WINDOW_LINES) - 1, equal_to(bytes, '\n'));
			if (ht_unlikely(to - at < WINDOW_BYTES))
				newlines = _bzhi_u64(newlines, (unsigned)(to - at));
			if (ht_unlikely(!newlines))
				break;
			length = WINDOW_BYTES - (size_t)__builtin_clzll(newlines);
			flaws = _bzhi_u64(split_window(&constants, bytes, newlines, next),
					  (unsigned)length);
			if (ht_unlikely(flaws))
				break;
		}
		if (newlines) {
			redo_lines(text, at, newlines, flaws, next);
			at += length;
			next += __builtin_popcountll(newlines);
		} else if (at < to) {
			*next++ = ht_split_line(text, at);
			at = ht_next_line(text, at);
		}
	}
	return (size_t)(next - ret);
}

const struct ht_splitter ht_avx512_splitter = { is_supported, split };

#endif
