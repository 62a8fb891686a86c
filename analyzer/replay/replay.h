/*
 * Turns a recording into a profile, in one pass. It is the reader's sink, and hands each record to
 * the part that it concerns. Each part uses only those above it in struct ht_replay.
 *
 * To act on a new record, add a case to on_record in replay.c.
 */
#pragma once

#include "analyzer/replay/part_replay.h"
#include "analyzer/replay/scan_replay.h"

struct ht_replay {
	struct ht_sink sink;
	struct ht_read_summary summary; /* For the reader to fill. */
	struct ht_profile *profile;
	const struct ht_query *query;

	struct ht_replay_clock clock;
	struct ht_ledger ledger;
	struct ht_mapping_replay mappings;
	struct ht_residency_replay residency;
	struct ht_part_replay parts;
	struct ht_scan_replay scans;
	struct ht_timeline_builder timeline;
	uint32_t peak_epoch_at_tick;
};

/* Borrows its arguments, and must not be moved. wanted_threads is by number, or NULL for all. */
void ht_replay_init(struct ht_replay *replay, struct ht_profile *profile,
		    const struct ht_query *query, const struct ht_index_map *wanted_threads);
/* Completes the profile's figures after the last record. */
void ht_replay_finish(struct ht_replay *replay);
void ht_replay_deinit(struct ht_replay *replay);
