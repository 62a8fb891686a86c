/*
 * Recognises the constants in which a Rust program names its own source files, and which stripping
 * leaves alone: the locations of panics, and the metadata of `log` and `tracing`. Rust promises no
 * layout for them, so they are recognised by their contents.
 */
#pragma once

#include "common/symbols/code/binary.h"

struct ht_rust_location {
	struct ht_bytes path; /* In the image. It ends in ".rs" and has no control characters. */
	uint64_t position; /* Tells places in one file apart. Copies of a constant agree in it. */
};

/* Whether the constant at address names a place in the source. */
bool ht_rust_location_read(const struct ht_binary *binary, uint64_t address,
			   struct ht_rust_location *ret);
/* The range of addresses in which such constants can lie. */
void ht_rust_locations_bounds(const struct ht_binary *binary, uint64_t *low, uint64_t *high);
/* Whether the module seems to have any. It reads a small sample, however large the module is. */
bool ht_rust_locations_exist(const struct ht_binary *binary);
