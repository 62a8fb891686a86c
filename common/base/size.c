#include "common/base/size.h"

static const char *skip_blanks(const char *at)
{
	while (*at == ' ' || *at == '\t')
		at++;
	return at;
}

static const char *skip_digits(const char *at)
{
	while (*at >= '0' && *at <= '9')
		at++;
	return at;
}

/* Steps over the letter, which is given in lower case, if it comes next in either case. */
static bool take_letter(const char **at, char letter)
{
	bool is_next = (**at | 0x20) == letter;
	*at += is_next;
	return is_next;
}

/* Returns 1 for K, 2 for M and so on, or 0 if there is no prefix. */
static unsigned take_prefix(const char **at)
{
	static const char prefixes[] = "kmgt";
	for (unsigned i = 0; prefixes[i]; i++)
		if (take_letter(at, prefixes[i]))
			return i + 1;
	return 0;
}

/* value * factor + addend, or UINT64_MAX if that does not fit. */
static uint64_t multiply_add(uint64_t value, uint64_t factor, uint64_t addend)
{
	if (__builtin_mul_overflow(value, factor, &value) ||
	    __builtin_add_overflow(value, addend, &value))
		return UINT64_MAX;
	return value;
}

/*
 * 0.DIGITS * factor, rounded to the nearest integer. This is long multiplication from the last
 * digit, keeping only the carry. It counts in halves, so that the last step can round.
 */
static uint64_t scale_fraction(const char *digits, const char *end, uint64_t factor)
{
	uint64_t halves = 0;
	while (end > digits)
		halves = ((uint64_t)(*--end - '0') * factor * 2 + halves) / 10;
	return (halves + 1) / 2;
}

bool ht_parse_size(const char *text, enum ht_kilo kilo, struct ht_size *ret)
{
	const char *whole = skip_blanks(text), *whole_end = skip_digits(whole);
	const char *fraction = whole_end + (*whole_end == '.');
	const char *fraction_end = skip_digits(fraction);
	if (whole == whole_end && fraction == fraction_end)
		return false;

	const char *at = skip_blanks(fraction_end);
	unsigned power = take_prefix(&at);
	bool is_binary = take_letter(&at, 'i');
	struct ht_size size = { .has_point = fraction != whole_end,
				.has_byte_unit = take_letter(&at, 'b') };
	if (*skip_blanks(at) || (is_binary && !power && !size.has_byte_unit))
		return false;

	for (at = whole; at < whole_end; at++)
		size.value = multiply_add(size.value, 10, (uint64_t)(*at - '0'));
	if (power) {
		uint64_t factor = 1;
		while (power--)
			factor *= is_binary ? HT_KILO_BINARY : kilo;
		size.value = multiply_add(size.value, factor,
					  scale_fraction(fraction, fraction_end, factor));
	} else {
		for (at = fraction; at < fraction_end; at++)
			size.has_fraction |= *at != '0';
	}
	*ret = size;
	return true;
}
