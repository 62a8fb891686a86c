#include "preload/shim/base/filters.h"

#include <linux/audit.h>
#include <string.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/state.h"

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#elif defined(__arm__)
#define OWN_ARCH AUDIT_ARCH_ARM
#else
#define OWN_ARCH 0 /* A filter kills for a foreign processor's calls, so we will make none. */
#endif

bool ht_has_inherited_filter;
struct ht_call_set ht_inherited_forbidden;

/* It has no code, and so allows nothing. It is always the last in the list. */
static struct ht_filter unreadable;
/* Entries are only ever added, so the list needs no lock. A forked child inherits it. */
static struct ht_filter *_Atomic filters = &unreadable;

enum ht_verdict ht_filter_judge(const struct ht_filter *filter, const struct ht_kernel_call *call)
{
	struct seccomp_data input = { .nr = (int)call->number,
				      .arch = OWN_ARCH,
				      .instruction_pointer = (uintptr_t)ht_unchecked_call };
	for (size_t i = 0; i < HT_CALL_ARGUMENTS; i++)
		input.args[i] = (unsigned long)call->arguments[i];
	return ht_bpf_judge(filter->code, filter->length, &input);
}

bool ht_filters_allow(const struct ht_kernel_call *call, enum ht_filter_state state)
{
	if (ht_self.is_confined_vfork_child)
		return false;
	for (const struct ht_filter *filter = filters; filter; filter = filter->next)
		if (filter->state >= state && ht_filter_judge(filter, call) != HT_VERDICT_ALLOWED)
			return false;
	const bool *has = ht_inherited_forbidden.has, *end = has + ht_system_call_count;
	for (const bool *at = has; ht_has_inherited_filter && at < end; at++)
		if (*at && ht_call_matches(&ht_system_calls[at - has], call))
			return false;
	return true;
}

bool ht_may_call(long number)
{
	return ht_filters_allow(&(struct ht_kernel_call){ .number = number }, HT_FILTER_ANNOUNCED);
}

bool ht_filters_exist(void)
{
	for (const struct ht_filter *filter = filters; filter; filter = filter->next)
		if (filter->state != HT_FILTER_WITHDRAWN)
			return true;
	return ht_self.is_confined_vfork_child;
}

void ht_filter_add_forbidden(const struct ht_filter *filter, long pid, struct ht_call_set *set)
{
	for (size_t i = 0; i < ht_system_call_count; i++) {
		const struct ht_system_call *row = &ht_system_calls[i];
		struct ht_kernel_call call = ht_sample_call(row, pid);
		enum ht_verdict worst_harmless =
			row->needs & HT_CALL_MAY_FAIL ? HT_VERDICT_REFUSED : HT_VERDICT_ALLOWED;
		set->has[i] |= ht_filter_judge(filter, &call) > worst_harmless;
	}
}

void ht_filters_add_forbidden(long pid, struct ht_call_set *set)
{
	for (const struct ht_filter *filter = filters; filter; filter = filter->next)
		if (filter->state != HT_FILTER_WITHDRAWN)
			ht_filter_add_forbidden(filter, pid, set);
}

struct ht_filter *ht_filters_announce(const struct ht_filter *filter)
{
	size_t size = filter->length * sizeof(*filter->code);
	struct ht_filter *copy = size ? ht_map(sizeof(*copy) + size) : NULL;
	if (!copy) {
		enum ht_filter_state unused = HT_FILTER_WITHDRAWN;
		atomic_compare_exchange_strong(&unreadable.state, &unused, HT_FILTER_ANNOUNCED);
		return &unreadable;
	}
	*copy = (struct ht_filter){ HT_FILTER_ANNOUNCED, filters, filter->length,
				    memcpy(copy + 1, filter->code, size) };
	while (!atomic_compare_exchange_strong(&filters, &copy->next, copy))
		continue;
	return copy;
}

void ht_filters_settle(struct ht_filter *announced, bool is_installed)
{
	enum ht_filter_state expected = HT_FILTER_ANNOUNCED;
	if (is_installed)
		announced->state = HT_FILTER_INSTALLED;
	else
		atomic_compare_exchange_strong(&announced->state, &expected, HT_FILTER_WITHDRAWN);
}
