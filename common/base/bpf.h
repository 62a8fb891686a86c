/* Runs a seccomp filter, which is a program in classic BPF, as the kernel would. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

/* From the best to the worst. */
enum ht_verdict {
	HT_VERDICT_ALLOWED,
	HT_VERDICT_REFUSED, /* The call would return an error. */
	HT_VERDICT_HARMFUL, /* It would kill or signal the caller, or be put to a supervisor. */
	HT_VERDICT_INVALID, /* The kernel would not accept this filter. */
};

enum ht_verdict ht_bpf_judge(const struct sock_filter *code, size_t length,
			     const struct seccomp_data *input);
