/* After a replay, tells the user what its figures cover and why they might mislead. */
#pragma once

#include "analyzer/replay/replay.h"

/* Adds to the profile's scope, warnings and notes. */
void ht_add_caveats(const struct ht_replay *replay);
/* Fails if the recording lacks the window that the query asks for, and warns if it is not exact. */
struct ht_error *ht_check_window(const struct ht_replay *replay);
