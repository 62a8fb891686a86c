/*
 * Follows the parts of a rotated recording. What a part restates is skipped if the part before it
 * has just been read. Otherwise it replaces whatever was live.
 */
#pragma once

#include "analyzer/replay/residency.h"

/* Set the pointers and zero the rest. */
struct ht_part_replay {
	struct ht_replay_clock *clock;
	struct ht_ledger *ledger;
	struct ht_mapping_replay *mappings;
	struct ht_residency_replay *residency;
	bool was_ended; /* The last part was read up to its `#end`. */
	bool continues; /* The current part follows directly on such a part. */
};

void ht_part_replay_begin(struct ht_part_replay *parts, const struct ht_part_record *part);
/* Says in the profile which parts were read, and warns of the gaps between them. */
void ht_part_replay_finish(struct ht_part_replay *parts);

/* Whether the records that are being read tell only what is known already. */
static inline bool ht_part_replay_skips(const struct ht_part_replay *parts)
{
	return parts->continues && parts->ledger->summary->is_restating;
}
