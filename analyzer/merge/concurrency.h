/* Puts the processes of one run on one clock, and finds the most heap that they had at one time. */
#pragma once

#include "analyzer/base/times.h"
#include "analyzer/profile/profile.h"

/*
 * Sets each process's start, and the profile's combined timeline, run time and concurrent peak.
 * Clears has_one_clock instead if they are not of one run, with a warning if that is certain.
 */
void ht_align_processes(struct ht_profile *profile);
