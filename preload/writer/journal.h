/* Reports to the launcher, if there is one. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/writer/totals.h"

void ht_journal_begin(const struct ht_start *start, const char *path);
void ht_journal_totals(const struct ht_control *control, struct ht_totals totals);
void ht_journal_failure(const char *reason);
