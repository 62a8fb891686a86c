/*
 * Inline emitters for `+`, `-`, `a` and `t`, which make up nearly all of a recording. They write
 * the same lines as ht_record_emit(), which a unit test checks.
 *
 * Each takes a place with HT_HOT_RECORD_ROOM writable bytes and returns the end of the line. It
 * may leave junk after that end, within the room, and adds no NUL.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/base/compiler.h"

#define HT_HOT_EMITTER static inline __attribute__((always_inline))

enum {
	HT_HOT_RECORD_ROOM = 64
};

/* The strings "000" to "fff". */
extern const char ht_three_hex_digits[1 << 12][4];

static inline uint64_t ht_load_three_digits(uint64_t value)
{
	uint32_t digits;
	memcpy(&digits, ht_three_hex_digits[value], sizeof(digits));
	return le32toh(digits);
}

/*
 * Writes a number and returns the end of its digits. Up to six digits take two table lookups and
 * one 8-byte store, so up to 7 bytes after the end are overwritten.
 */
static inline char *ht_hex_put(char *at, uint64_t value)
{
	/* The XOR gives the highest bit's position, which x86-64 finds in one instruction. */
	size_t digits = ((size_t)__builtin_clzll(value | 1) ^ 63) / 4 + 1;
	if (ht_unlikely(value >> 24)) {
		for (size_t i = 0; i < digits; i++)
			at[i] = "0123456789abcdef"[value >> 4 * (digits - 1 - i) & 0xf];
		return at + digits;
	}
	uint64_t text = ht_load_three_digits(value >> 12) | ht_load_three_digits(value & 0xfff)
								    << 24;
	text = htole64(text >> 8 * (6 - digits));
	memcpy(at, &text, sizeof(text));
	return at + digits;
}

/* Writes a space and the number. */
static inline char *ht_hex_put_field(char *at, uint64_t value)
{
	*at = ' ';
	return ht_hex_put(at + 1, value);
}

/* A space and a thread's number, formatted once for all of the thread's events. */
struct ht_thread_field {
	char bytes[16];
	uint32_t size;
};

static inline struct ht_thread_field ht_thread_field_of(uint32_t thread)
{
	struct ht_thread_field field = { 0 };
	field.size = (uint32_t)(ht_hex_put_field(field.bytes, thread) - field.bytes);
	return field;
}

/* Which thread comes next is hard to predict, so this always copies, and has no branch. */
HT_HOT_EMITTER char *ht_put_thread_field(char *at, const struct ht_thread_field *thread,
					 bool is_wanted)
{
	memcpy(at, thread->bytes, sizeof(thread->bytes));
	return at + (thread->size & -(uint32_t)is_wanted);
}

/* is_other_thread says that the previous `+` or `-` came from another thread. */
HT_HOT_EMITTER char *ht_emit_allocation(char *at, uint32_t info,
					const struct ht_thread_field *thread, bool is_other_thread)
{
	memcpy(at, "+ ", 2);
	at = ht_put_thread_field(ht_hex_put(at + 2, info), thread, is_other_thread);
	*at++ = '\n';
	return at;
}

struct ht_hot_release {
	uint32_t info;
	uint32_t age;
	const struct ht_thread_field *thread;
	bool is_other_thread; /* The previous `+` or `-` came from another thread. */
	uint32_t owner;
	bool is_other_owner; /* The block was allocated by another thread than this one. */
	bool is_temporary;   /* In sampled recordings only. */
};

/* A field is written if it differs from its default, or if a later field is written. */
HT_HOT_EMITTER char *ht_emit_release(char *at, struct ht_hot_release release)
{
	/*
	 * With ||, GCC tests both flags in one load from the stack, which stalls on their stores.
	 */
	bool needs_owner = release.is_other_owner | release.is_temporary;
	bool needs_thread = needs_owner | release.is_other_thread;
	memcpy(at, "- ", 2);
	at = ht_hex_put(at + 2, release.info);
	if (ht_likely(release.age < 10)) {
		at[0] = ' ';
		at[1] = (char)('0' + release.age);
		at += 2 * (size_t)(needs_thread | (release.age != 0));
	} else {
		at = ht_hex_put_field(at, release.age);
	}
	at = ht_put_thread_field(at, release.thread, needs_thread);
	if (ht_unlikely(needs_owner))
		at = ht_hex_put_field(at, release.owner);
	if (ht_unlikely(release.is_temporary))
		at = ht_hex_put_field(at, 1);
	*at++ = '\n';
	return at;
}

/* A sampled recording's `a` always has the requested size, even if that is 0. */
HT_HOT_EMITTER char *ht_emit_allocation_info(char *at, uint64_t size, uint32_t trace,
					     bool is_sampled, uint64_t requested)
{
	*at++ = 'a';
	at = ht_hex_put_field(ht_hex_put_field(at, size), trace);
	if (is_sampled)
		at = ht_hex_put_field(at, requested);
	*at++ = '\n';
	return at;
}

HT_HOT_EMITTER char *ht_emit_trace(char *at, uint64_t ip, uint64_t parent)
{
	*at++ = 't';
	at = ht_hex_put_field(ht_hex_put_field(at, ip), parent);
	*at++ = '\n';
	return at;
}
