/*
 * Interprets the raw stream that heaptrack's tracer writes. Stacks and allocation infos get the
 * numbers that heaptrack_interpret gives them, on which heaptrack_print's count of temporaries
 * depends.
 */
#pragma once

#include "analyzer/rewrite/rewriter.h"

struct ht_rewriter *ht_raw_rewriter_create(void);
