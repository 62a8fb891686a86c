/*
 * Finds out what an inherited seccomp filter forbids. A process cannot read its own filters, so a
 * throwaway child makes each call in turn, and another child takes over whenever one is killed.
 */
#pragma once

#include "preload/protocol/system_calls.h"

/* Makes the call with no check and no wrapper. Returns its result, or minus the error number. */
typedef long ht_call_maker(const struct ht_kernel_call *call);

/*
 * Whether the process has a seccomp filter. Where /proc is mounted, this makes only calls that the
 * loader has made too.
 */
bool ht_has_seccomp_filter(ht_call_maker *make);

/*
 * Adds the rows that the filters forbid. Rows that are in the set already are not tried. Once a row
 * with one of the `vital` needs is found, the rest are added untried.
 * Returns that row, or NULL. It leaves no signal, core file or waitable child behind.
 */
const struct ht_system_call *ht_try_calls(struct ht_call_set *forbidden, unsigned vital, long pid,
					  ht_call_maker *make);

/* Adds the rows from `first` on, but for the loader's calls, and write, which says the reason. */
void ht_add_untried_calls(struct ht_call_set *forbidden, size_t first);
