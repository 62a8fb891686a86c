/*
 * Before a diff, works out which code of the base is which code of the later build, in three steps:
 * modules, then source files, and then the lines of each function. The base's frames are then given
 * the later build's names, paths and line numbers, so that equal code has equal frames.
 */
#pragma once

#include "analyzer/profile/profile.h"

/* Changes the frames of both profiles. Adds a note if the result is less than certain. */
void ht_match_builds(struct ht_profile *later, struct ht_profile *base, struct ht_messages *notes);
