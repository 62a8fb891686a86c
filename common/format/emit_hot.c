#include "common/format/emit_hot.h"

/* Adjacent string literals are joined, so each macro appends every digit to its prefix. */
/* clang-format off */
#define ONE_DIGIT(p) \
	p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", \
	p "8", p "9", p "a", p "b", p "c", p "d", p "e", p "f"
#define TWO_DIGITS(p) \
	ONE_DIGIT(p "0"), ONE_DIGIT(p "1"), ONE_DIGIT(p "2"), ONE_DIGIT(p "3"), \
	ONE_DIGIT(p "4"), ONE_DIGIT(p "5"), ONE_DIGIT(p "6"), ONE_DIGIT(p "7"), \
	ONE_DIGIT(p "8"), ONE_DIGIT(p "9"), ONE_DIGIT(p "a"), ONE_DIGIT(p "b"), \
	ONE_DIGIT(p "c"), ONE_DIGIT(p "d"), ONE_DIGIT(p "e"), ONE_DIGIT(p "f")

const char ht_three_hex_digits[1 << 12][4] = {
	TWO_DIGITS("0"), TWO_DIGITS("1"), TWO_DIGITS("2"), TWO_DIGITS("3"),
	TWO_DIGITS("4"), TWO_DIGITS("5"), TWO_DIGITS("6"), TWO_DIGITS("7"),
	TWO_DIGITS("8"), TWO_DIGITS("9"), TWO_DIGITS("a"), TWO_DIGITS("b"),
	TWO_DIGITS("c"), TWO_DIGITS("d"), TWO_DIGITS("e"), TWO_DIGITS("f"),
};
/* clang-format on */
