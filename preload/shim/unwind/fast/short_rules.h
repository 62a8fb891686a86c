/*
 * A direct-mapped cache in front of the table of rules, for the inline walk. An entry is one word,
 * which holds both a usual rule and its key. So the rules of a large program take few cache lines
 * and pages, and all threads can read and replace entries without a lock.
 */
#pragma once

#include "preload/shim/base/system.h"
#include "preload/shim/unwind/fast/unwinder.h"

enum {
	HT_SHORT_RULES = 1 << 13,
	HT_CODE_ALIGNMENT = HT_HAS_LINK_REGISTER ? 4 : 1,
	HT_SHORT_RULE_KEY_BITS = HT_HAS_LINK_REGISTER ? 37 : 40,
	HT_MISSES_PER_EVICTION = 32
};

union ht_short_rule {
	struct {
#if HT_HAS_LINK_REGISTER
		uint64_t cfa_words : 13;
		uint64_t gap_words : 13;
		uint64_t saves_bp : 1; /* Just below the return address. */
#else
		uint16_t cfa_offset;
		int8_t bp_offset;
#endif
		uint64_t key : HT_SHORT_RULE_KEY_BITS;
	};
	uint64_t bits;
};

/* What a short rule says, in bytes. */
struct ht_frame_offsets {
	uintptr_t cfa;
	uintptr_t gap;
	intptr_t bp;
};

extern _Atomic uint64_t ht_short_rules[HT_SHORT_RULES] HT_HIDDEN;

/* Does nothing if the rule is not a usual one, or does not fit. */
void ht_short_rules_put(union ht_rule rule, uintptr_t ip);
/* Drops the rules of the return addresses that lie after start, up to end. */
void ht_short_rules_forget(uintptr_t start, uintptr_t end);

static HT_INLINE _Atomic uint64_t *ht_short_rule_entry(uintptr_t ip)
{
	return &ht_short_rules[ip / HT_CODE_ALIGNMENT % HT_SHORT_RULES];
}

/* The bits of the address that the index lacks, and the base register. It is never 0. */
static HT_INLINE uint64_t ht_short_rule_key(uintptr_t ip, bool is_from_bp)
{
	return (ip / HT_CODE_ALIGNMENT / HT_SHORT_RULES + 1) * 2 + is_from_bp;
}

static HT_INLINE bool ht_short_rule_is_from_bp(union ht_short_rule rule)
{
	return rule.key % 2;
}

/* It may be empty, or the rule of another address. The key tells. */
static HT_INLINE union ht_short_rule ht_short_rule_at(uintptr_t ip)
{
	/* Acquire, for the same reason as in ht_rule_find(). */
	uint64_t bits = atomic_load_explicit(ht_short_rule_entry(ip), memory_order_acquire);
	return (union ht_short_rule){ .bits = bits };
}

/* This cuts off an offset or a key that is too large. */
static HT_INLINE union ht_short_rule ht_shorten_rule(union ht_rule rule, uintptr_t ip)
{
	uint64_t key = ht_short_rule_key(ip, rule.kind == HT_RULE_BP || rule.kind == HT_RULE_GUESS);
#if HT_HAS_LINK_REGISTER
	return (union ht_short_rule){ .cfa_words = (uint64_t)rule.cfa_offset / sizeof(uintptr_t),
				      .gap_words = rule.gap_words,
				      .saves_bp = rule.bp_offset != 0,
				      .key = key };
#else
	return (union ht_short_rule){ .cfa_offset = (uint16_t)rule.cfa_offset,
				      .bp_offset = rule.bp_offset,
				      .key = key };
#endif
}

static HT_INLINE struct ht_frame_offsets ht_offsets_of(union ht_short_rule rule)
{
#if HT_HAS_LINK_REGISTER
	return (struct ht_frame_offsets){ rule.cfa_words * sizeof(uintptr_t),
					  rule.gap_words * sizeof(uintptr_t),
					  rule.saves_bp ? HT_FRAME_RECORD : 0 };
#else
	return (struct ht_frame_offsets){ rule.cfa_offset, 0, rule.bp_offset };
#endif
}

static HT_INLINE bool ht_offsets_fit(union ht_short_rule shortened, union ht_rule rule)
{
	struct ht_frame_offsets offsets = ht_offsets_of(shortened);
	return offsets.cfa == (uintptr_t)rule.cfa_offset && offsets.gap == ht_rule_gap(rule);
}

/*
 * Call after a miss, which is counted in the thread's *misses. Few misses evict an entry. So the
 * busier of two addresses tends to keep it, and the cores seldom take its line from each other.
 */
static HT_INLINE bool ht_short_rule_gives_way(union ht_short_rule entry, uint8_t *misses)
{
	return !entry.bits || ++*misses % HT_MISSES_PER_EVICTION == 0;
}
