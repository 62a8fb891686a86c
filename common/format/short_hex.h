/* Parses a hex number eight bytes at a time, with no branch on its length to mispredict. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define HT_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/*
 * Eight bytes must be readable at `at`. Returns how many of them, from the first, are lower-case
 * hex digits, or 0 if all are. *ret is their value.
 */
static inline size_t ht_short_hex(const char *at, uint32_t *ret)
{
	uint64_t word;
	memcpy(&word, at, sizeof(word));
	word = le64toh(word);

	/* Adding 0x80 - N to seven bits sets the eighth if they are at least N. */
	uint64_t low = word & HT_EACH_BYTE(0x7f);
	uint64_t digits = (low + HT_EACH_BYTE(0x80 - '0')) ^ (low + HT_EACH_BYTE(0x7f - '9'));
	uint64_t letters = (low + HT_EACH_BYTE(0x80 - 'a')) ^ (low + HT_EACH_BYTE(0x7f - 'f'));
	uint64_t others = (~(digits | letters) | word) & HT_EACH_BYTE(0x80);
	size_t count = others ? (size_t)__builtin_ctzll(others) / 8 : 0;

	/*
	 * Turn each byte into its digit's value (letters have bit 6 set), and shift the last digit
	 * into the top byte. Then join neighbouring digits into pairs, fours and eights.
	 */
	uint64_t value = (word & HT_EACH_BYTE(0x0f)) + 9 * (word >> 6 & HT_EACH_BYTE(1));
	value <<= (64 - 8 * count) % 64;
	value = (value << 4 | value >> 8) & UINT64_C(0x00ff00ff00ff00ff);
	value = (value << 8 | value >> 16) & UINT64_C(0x0000ffff0000ffff);
	*ret = (uint32_t)(value << 16 | value >> 32);
	return count;
}
