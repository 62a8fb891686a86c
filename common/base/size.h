/*
 * The one parser of sizes: a decimal number, which may have a fraction, then an optional prefix
 * (K, M, G or T), an optional "i" and an optional "B", in either case. Blanks may surround the
 * number and the unit. Examples: 4096, 512kb, 1.5 MiB.
 *
 * The shim compiles size.c in and calls it before the C library is initialized, so it calls no
 * library function and uses no floating point.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What K stands for when no "i" follows it. Ki is always 1024. */
enum ht_kilo {
	HT_KILO_DECIMAL = 1000,
	HT_KILO_BINARY = 1024,
};

struct ht_size {
	/* UINT64_MAX if it is that or more. With a prefix it is rounded to the nearest integer. */
	uint64_t value;
	bool has_point;	    /* It was written with a decimal point. */
	bool has_fraction;  /* It has no prefix, and lies between value and value + 1. */
	bool has_byte_unit; /* It ended in "B", so it cannot be a count of something else. */
};

/* Returns false, leaving *ret alone, if text is not a size. The caller checks the range. */
bool ht_parse_size(const char *text, enum ht_kilo kilo, struct ht_size *ret);
