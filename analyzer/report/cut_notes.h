/* The notes that say why stacks lack frames. */
#pragma once

#include "analyzer/fold/folding.h"

/* For the stacks with a large share of some cost, or else for all, as a tree can show any. */
void ht_add_cut_notes(const struct ht_folding *folding, bool is_for_all, struct ht_messages *notes);
