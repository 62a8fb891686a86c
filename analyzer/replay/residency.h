/*
 * Chooses, in one pass, the residency reading that the profile keeps. A reading is a `#usage`
 * record for each area that has changed, and then a `#memory` record.
 *
 * Choosing a reading copies no areas. It only advances `choice`, and an area saves its figures the
 * next time that they change, or at the end.
 */
#pragma once

#include "analyzer/replay/mappings.h"

/* Set the first three and zero the rest. */
struct ht_residency_replay {
	struct ht_profile *profile;
	const struct ht_replay_clock *clock;
	const struct ht_mapping_replay *mappings;

	int64_t rss_bytes;	    /* From the latest `R` record. */
	struct ht_reading coming;   /* The reading whose records are arriving. */
	struct ht_reading previous; /* The first of the latest run with about as much free heap. */
	uint64_t choice;	    /* How many readings have been chosen so far. */
	int64_t most_resident;
	int64_t most_live_at_peak; /* Among the readings at about most_resident. */
	bool is_choice_final;
	size_t forgotten_areas;
};

void ht_residency_set_rss(struct ht_residency_replay *residency, int64_t bytes);
void ht_residency_add_area(struct ht_residency_replay *residency,
			   const struct ht_area_record *area);
struct ht_error *ht_residency_update_area(struct ht_residency_replay *residency,
					  const struct ht_usage_record *usage);
/* Empties the areas so far, since each part of a recording defines its own. */
void ht_residency_forget_areas(struct ht_residency_replay *residency);
void ht_residency_end_reading(struct ht_residency_replay *residency,
			      const struct ht_memory_record *totals);
void ht_residency_finish(struct ht_residency_replay *residency);
