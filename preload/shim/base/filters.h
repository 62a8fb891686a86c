/*
 * What the shim knows of the process's seccomp filters. ht_syscall() asks here before each call, so
 * the shim never makes one that a filter forbids. There are two sources:
 *
 * - Of each filter that the program installs, we keep a copy, and run that on the real arguments.
 *   A filter for one thread is taken to hold for all, since we cannot follow who inherits it.
 * - Of the filters that the program inherited, we know which rows of ht_system_calls they forbid.
 */
#pragma once

#include "common/base/bpf.h"
#include "preload/shim/base/system.h"

enum ht_filter_state {
	HT_FILTER_WITHDRAWN, /* The kernel did not accept it. */
	HT_FILTER_ANNOUNCED, /* It is about to be installed. */
	HT_FILTER_INSTALLED,
};

struct ht_filter {
	_Atomic enum ht_filter_state state;
	struct ht_filter *next;
	size_t length;
	const struct sock_filter *code;
};

/* Written only while the program starts, and at an attach. */
extern bool ht_has_inherited_filter HT_HIDDEN;
extern struct ht_call_set ht_inherited_forbidden HT_HIDDEN;

enum ht_verdict ht_filter_judge(const struct ht_filter *filter, const struct ht_kernel_call *call);
/* Whether no filter that has come at least as far as `state` forbids the call. */
bool ht_filters_allow(const struct ht_kernel_call *call, enum ht_filter_state state);
/* For a call that the shim makes through the C library: asks about it with all arguments 0. */
bool ht_may_call(long number);
/* Whether the program has installed a filter. */
bool ht_filters_exist(void);

/* Adds the rows that this filter forbids, or that all installed ones do. */
void ht_filter_add_forbidden(const struct ht_filter *filter, long pid, struct ht_call_set *set);
void ht_filters_add_forbidden(long pid, struct ht_call_set *set);

/*
 * Lists a copy of the filter as announced, and returns that. If there is no memory for the copy, or
 * `filter` has no code, it announces one that forbids every call.
 */
struct ht_filter *ht_filters_announce(const struct ht_filter *filter);
void ht_filters_settle(struct ht_filter *announced, bool is_installed);
