#include "common/symbols/code/rust_locations.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define STR_SIZE (2 * WORD) /* A &str is a pointer and a length. */
#define MIN_PATH_LENGTH (sizeof("a.rs") - 1)
#define MAX_PATH_LENGTH 1024
#define MAX_LINE (1 << 22)
#define MAX_COLUMN (1 << 20) /* Generated code can be one long line. */

#define CALLSITE_WORDS 3
#define METADATA_WORDS 16

#define SAMPLE_WINDOWS 128
#define WINDOW_WORDS 64

static bool is_path_length(uint64_t length)
{
	return length >= MIN_PATH_LENGTH && length <= MAX_PATH_LENGTH;
}

/* Two 32-bit numbers that count from 1. No pointer, length or zeroed slot looks like that. */
static bool is_line_and_column(uint64_t word)
{
	return (uint32_t)word - 1 < MAX_LINE && (word >> 32) - 1 < MAX_COLUMN;
}

static struct ht_bytes read_str(const struct ht_binary *binary, uint64_t address)
{
	uint64_t length = ht_binary_word(binary, address + WORD);
	if (!length || length > MAX_PATH_LENGTH)
		return (struct ht_bytes){ 0 };
	uint64_t pointer = ht_binary_pointer(binary, address);
	struct ht_bytes text = ht_bytes_slice(ht_binary_at(binary, pointer), 0, length);
	return pointer && text.size == length ? text : (struct ht_bytes){ 0 };
}

static bool read_path(const struct ht_binary *binary, uint64_t address, struct ht_bytes *ret)
{
	struct ht_bytes path = read_str(binary, address);
	/* Some versions of rustc count a terminating NUL in the length. */
	if (path.size && !path.data[path.size - 1])
		path.size--;
	if (!is_path_length(path.size) || memcmp(path.data + path.size - 3, ".rs", 3) != 0)
		return false;
	for (size_t i = 0; i < path.size; i++)
		if (path.data[i] < ' ')
			return false;
	*ret = path;
	return true;
}

/* core::panic::Location is a path, with a line and a column either after it or before it. */
static bool read_panic_location(const struct ht_binary *binary, uint64_t address,
				struct ht_rust_location *ret)
{
	ret->position = ht_binary_word(binary, address);
	if (is_line_and_column(ret->position))
		return read_path(binary, address + WORD, &ret->path);
	ret->position = ht_binary_word(binary, address + STR_SIZE);
	return is_line_and_column(ret->position) && read_path(binary, address, &ret->path);
}

/* The macros of `log` before 0.4.21 pass a tuple: the target, the module's path and the file. */
static bool read_log_tuple(const struct ht_binary *binary, uint64_t address,
			   struct ht_rust_location *ret)
{
	if (!read_path(binary, address + 2 * STR_SIZE, &ret->path))
		return false;
	/* Their being equal, as they are by default, tells the tuple from a list of file names. */
	struct ht_bytes target = read_str(binary, address);
	ret->position = address;
	return target.size && ht_bytes_equal(target, read_str(binary, address + STR_SIZE));
}

static bool points_to(const struct ht_binary *binary, uint64_t address, size_t words,
		      uint64_t target)
{
	for (size_t i = 0; i < words; i++)
		if (ht_binary_pointer(binary, address + i * WORD) == target)
			return true;
	return false;
}

/* Each use of a `tracing` macro has a static callsite and metadata, which point to each other. */
static bool read_tracing_callsite(const struct ht_binary *binary, uint64_t address,
				  struct ht_rust_location *ret)
{
	for (size_t i = 0; i < CALLSITE_WORDS; i++) {
		uint64_t metadata = ht_binary_pointer(binary, address + i * WORD);
		if (!metadata || metadata % WORD || !ht_binary_at(binary, metadata).size)
			continue;
		for (size_t j = 0; j + 2 < METADATA_WORDS; j++) {
			uint64_t field = metadata + j * WORD;
			if (!read_path(binary, field, &ret->path))
				continue;
			ret->position = address;
			return points_to(binary, metadata, METADATA_WORDS, address);
		}
	}
	return false;
}

bool ht_rust_location_read(const struct ht_binary *binary, uint64_t address,
			   struct ht_rust_location *ret)
{
	return address % WORD == 0 &&
	       (read_panic_location(binary, address, ret) || read_log_tuple(binary, address, ret) ||
		read_tracing_callsite(binary, address, ret));
}

/* A constant that holds a pointer is read-only from the start only if it needs no relocation. */
static bool may_hold_locations(const struct ht_binary *binary,
			       const struct ht_binary_segment *segment)
{
	return segment->is_writable || binary->is_fixed;
}

void ht_rust_locations_bounds(const struct ht_binary *binary, uint64_t *low, uint64_t *high)
{
	*low = *high = 0;
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct ht_binary_segment *segment = &binary->segments[i];
		if (!may_hold_locations(binary, segment))
			continue;
		if (!*high)
			*low = segment->start;
		*high = segment->start + segment->bytes.size;
	}
}

static bool window_has_location(const struct ht_binary *binary, uint64_t address)
{
	uint64_t words[WINDOW_WORDS] = { 0 };
	ht_elf_file_peek(binary->file, address, words, sizeof(words));
	struct ht_rust_location location;
	for (size_t i = 0; i + 2 < WINDOW_WORDS; i++) {
		bool is_likely =
			(is_path_length(words[i + 1]) && is_line_and_column(words[i + 2])) ||
			(is_line_and_column(words[i]) && is_path_length(words[i + 2]));
		if (is_likely && read_panic_location(binary, address + i * WORD, &location))
			return true;
	}
	return false;
}

/* Panic locations make up a large part of Rust's relocated data, so a few windows meet one. */
bool ht_rust_locations_exist(const struct ht_binary *binary)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct ht_binary_segment *segment = &binary->segments[i];
		size_t step = segment->bytes.size / SAMPLE_WINDOWS;
		if (step < WINDOW_WORDS * WORD)
			step = WINDOW_WORDS * WORD;
		for (size_t at = 0; may_hold_locations(binary, segment) && at < segment->bytes.size;
		     at += step)
			if (window_has_location(binary, (segment->start + at + WORD - 1) & -WORD))
				return true;
	}
	return false;
}
