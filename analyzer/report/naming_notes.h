/* The notes that explain where frames' names came from, and how to get better ones. */
#pragma once

#include "analyzer/fold/folding.h"

void ht_add_naming_notes(const struct ht_folding *folding, struct ht_messages *notes);
/* Whether these costs are a large enough share of some total to be worth a note. */
bool ht_deserves_note(const struct ht_profile *profile, const struct ht_costs *costs);
