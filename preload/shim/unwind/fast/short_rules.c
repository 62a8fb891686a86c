#include "preload/shim/unwind/fast/short_rules.h"

#include "preload/shim/unwind/fast/rules.h"

_Atomic uint64_t ht_short_rules[HT_SHORT_RULES];

HT_COLD void ht_short_rules_put(union ht_rule rule, uintptr_t ip)
{
	union ht_short_rule entry = ht_shorten_rule(rule, ip);
	if ((rule.kind != HT_RULE_SP && rule.kind != HT_RULE_BP) || !ht_offsets_fit(entry, rule) ||
	    ip % HT_CODE_ALIGNMENT || entry.key != ht_short_rule_key(ip, rule.kind == HT_RULE_BP))
		return;
	atomic_store_explicit(ht_short_rule_entry(ip), entry.bits, memory_order_release);
	/* If the rule is being forgotten, either that sees our entry or we see the rule gone. */
	atomic_thread_fence(memory_order_seq_cst);
	if (ht_rule_find(ht_rule_table(), ip).bits != rule.bits)
		atomic_store_explicit(ht_short_rule_entry(ip), 0, memory_order_relaxed);
}

void ht_short_rules_forget(uintptr_t start, uintptr_t end)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (uintptr_t index = 0; index < HT_SHORT_RULES; index++) {
		uint64_t key = ht_short_rule_at(index * HT_CODE_ALIGNMENT).key;
		uintptr_t ip = ((key / 2 - 1) * HT_SHORT_RULES + index) * HT_CODE_ALIGNMENT;
		if (key && ip - 1 - start < end - start)
			atomic_store_explicit(&ht_short_rules[index], 0, memory_order_relaxed);
	}
}
