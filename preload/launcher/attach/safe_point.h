/*
 * Decides whether a stopped thread is at a safe point, where an injected call can use the loader
 * and the allocator. It is not if the thread may hold one of their locks, since the call would then
 * deadlock or see half-updated data. We unwind its stack with libdw to find out, and when in doubt
 * the answer is no.
 */
#pragma once

#include "preload/launcher/attach/injected_call.h"

struct ht_safe_point_checker;

/* space must outlive the checker. Returns NULL if memory runs out. */
struct ht_safe_point_checker *ht_safe_point_checker_create(const struct ht_address_space *space);
void ht_safe_point_checker_destroy(struct ht_safe_point_checker *checker); /* NULL is allowed. */

/*
 * Whether some thread holds one of the loader's locks. That thread may be waiting for the one that
 * we would stop, whose dlopen would in turn wait for the lock.
 */
bool ht_loader_is_busy(const struct ht_safe_point_checker *checker);
bool ht_is_at_safe_point(struct ht_safe_point_checker *checker, const struct ht_tracee *tracee);
