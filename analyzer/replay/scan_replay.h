/* Checks the records of each scan for leaks, and gives the profile the scan that the query means.
 */
#pragma once

#include "analyzer/replay/ledger.h"

struct ht_scan_contents {
	HT_ARRAY(struct ht_unreachable_record) unreachable;
	struct ht_holdings holdings;
};

/* A holder or a node that may still get children, and how much is left for them. */
struct ht_open_holding {
	struct ht_amount room;
	uint32_t node;
};

/* Set the first two, and zero the rest. */
struct ht_scan_replay {
	struct ht_ledger *ledger;
	struct ht_replay_clock *clock;

	bool is_open; /* The next four are of a scan whose end has not come yet. */
	struct ht_scan_attempt attempt;
	struct ht_scan_contents coming;
	struct ht_amount unexplained;
	HT_ARRAY(struct ht_open_holding) path;

	uint32_t completed;
	struct ht_scan_contents chosen;
	size_t chosen_attempt; /* This and the next are an index plus 1, or 0. */
	size_t later_refusal;
	uint64_t events_at_chosen;
};

/* Takes any record about scans. */
struct ht_error *ht_scan_replay_add(struct ht_scan_replay *scans, const struct ht_record *record);
/* Call it after ht_ledger_finish(). */
void ht_scan_replay_finish(struct ht_scan_replay *scans);
void ht_scan_replay_deinit(struct ht_scan_replay *scans);
