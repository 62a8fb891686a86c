/*
 * The unwind rule of every return address seen so far, in a hash table with linear probing. All
 * threads read it without a lock. It is changed under ht_process.modules_lock.
 */
#pragma once

#include "preload/shim/base/system.h"
#include "preload/shim/unwind/fast/unwinder.h"

struct ht_rule_slot {
	_Atomic uintptr_t ip; /* 0 marks a free slot; once set, it never changes. */
	_Atomic uint64_t rule;
};

/* The slots' address plus the log of their number, in one word, so that both change at once. */
extern _Atomic uintptr_t ht_packed_rule_table HT_HIDDEN;
enum {
	HT_RULE_BITS_MASK = 63
};

struct ht_rule_table {
	struct ht_rule_slot *slots;
	uintptr_t mask;
};

/* Entries are only added, each before the first rule that refers to it. */
extern struct ht_frame_layout ht_layouts[] HT_HIDDEN;
/* Raised whenever rules are forgotten. */
extern _Atomic uint32_t ht_rules_epoch HT_HIDDEN;

/* Stores the preserved registers of its caller. It is in assembly. */
void ht_capture_registers(uintptr_t registers[HT_REGISTERS]);

/* Call within the shim's scope. Returns NULL, or what went wrong. */
const char *ht_rules_init(void);

/* False after a successful ht_rules_init() if the system's libunwind does not fit our build. */
static HT_INLINE bool ht_rules_are_usable(void)
{
	return atomic_load_explicit(&ht_packed_rule_table, memory_order_relaxed);
}

/* Derives the rule from the unwind table, and caches it. Takes ht_process.modules_lock. */
union ht_rule ht_rule_learn(uintptr_t ip);
/* Call with ht_process.modules_lock held. */
void ht_rules_forget(uintptr_t start, uintptr_t end);

/* Steps through every frame with libunwind. Returns the number of addresses stored. */
size_t ht_walk_without_rules(uintptr_t first_ip, uintptr_t first_sp, uintptr_t *addresses,
			     size_t capacity);

/* Changes the registers to those of a caller, `frames` further out. Returns false if it cannot. */
bool ht_unwind_registers(uintptr_t registers[HT_REGISTERS], size_t frames);

static HT_INLINE struct ht_rule_table ht_rule_table(void)
{
	uintptr_t packed = atomic_load_explicit(&ht_packed_rule_table, memory_order_acquire);
	return (struct ht_rule_table){ (struct ht_rule_slot *)(packed &
							       ~(uintptr_t)HT_RULE_BITS_MASK),
				       ((uintptr_t)1 << (packed & HT_RULE_BITS_MASK)) - 1 };
}

/*
 * Where the probe for ip starts. Each step of a walk waits for this, so the address is not hashed.
 * Spare slots follow the table's end, so a probe never wraps around.
 */
static HT_INLINE struct ht_rule_slot *ht_rule_first_slot(struct ht_rule_table table, uintptr_t ip)
{
	/* ip / 4 is the index, since few calls lie closer together than that. */
	uintptr_t offset = ip * (sizeof(*table.slots) / 4) & table.mask * sizeof(*table.slots);
	return (struct ht_rule_slot *)((uintptr_t)table.slots + offset);
}

/* HT_RULE_UNKNOWN if it has to be learned. */
static HT_INLINE union ht_rule ht_rule_find(struct ht_rule_table table, uintptr_t ip)
{
	const struct ht_rule_slot *slot = ht_rule_first_slot(table, ip);
	for (uintptr_t key;
	     ht_unlikely((key = atomic_load_explicit(&slot->ip, memory_order_relaxed)) != ip);
	     slot++)
		if (!key)
			return (union ht_rule){ .bits = 0 };
	/* Acquire, matched in remember(): a rule is seen only after the writer knows its module. */
	return (union ht_rule){ .bits = atomic_load_explicit(&slot->rule, memory_order_acquire) };
}

static HT_INLINE union ht_rule ht_rule_for(uintptr_t ip)
{
	union ht_rule rule = ht_rule_find(ht_rule_table(), ip);
	return ht_likely(rule.kind != HT_RULE_UNKNOWN) ? rule : ht_rule_learn(ip);
}
