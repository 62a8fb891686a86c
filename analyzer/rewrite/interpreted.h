/*
 * Names an interpreted recording again: it looks up each `i` record's address, and keeps the
 * recorded or the new names, whichever are better. Strings are renumbered; nothing else is.
 */
#pragma once

#include "analyzer/rewrite/rewriter.h"

struct ht_rewriter *ht_interpreted_rewriter_create(void);
