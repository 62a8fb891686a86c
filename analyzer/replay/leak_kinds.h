/*
 * The suppressions that depend on what a scan has found: all that apply to unreachable blocks, and
 * Valgrind's rules, which are for certain kinds of leaks.
 */
#pragma once

#include "analyzer/replay/suppressions.h"

/* Call it last. It keeps the total of the leaked bytes right, but not that of the unreachable. */
void ht_suppress_by_kind(struct ht_suppressor *suppressor, const struct ht_stack_rules *rules);
