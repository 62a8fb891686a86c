/* Turns what the trials have shown into a plan: which functions to redirect, and how. */
#pragma once

#include "preload/writer/finder/members.h"

/* Returns HT_SEARCH_PLANNED, or why there is no plan. */
enum ht_search_step ht_make_plan(const struct ht_members *members, struct ht_entry_plan *plan);
