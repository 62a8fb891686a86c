/*
 * The writer has no stderr and nothing to fall back on. When it cannot go on it leaves the reason
 * for the shim and the launcher, and ends; the shim then lets the program run untraced.
 */
#pragma once

#include "common/base/error.h"
#include "preload/protocol/protocol.h"

void ht_failure_init(struct ht_control *control);
/* Borrows path. A failure removes the file that it names by then, unless it is empty. */
void ht_discard_on_failure(const char *path);
_Noreturn void ht_fail(struct ht_error *error);

static inline void ht_check(struct ht_error *error)
{
	if (ht_unlikely(error))
		ht_fail(error);
}

_Noreturn void ht_fail_for_damage(void);
_Noreturn void ht_fail_for_memory(void);

static inline void ht_check_memory(bool was_allocated)
{
	if (ht_unlikely(!was_allocated))
		ht_fail_for_memory();
}
