/*
 * The scans for leaks. A recording may have many, and a profile *uses* one: the last, or the last
 * by the time asked for. Its unreachable blocks are among the costs, and its holders are here.
 */
#pragma once

#include "analyzer/base/alloc.h"
#include "analyzer/profile/costs.h"
#include "common/format/scan_words.h"

/* Each completed scan also counts as a mark of this name. */
#define HT_SCAN_MARK "scan"
#define HT_NO_PARENT UINT32_MAX

/* A scan that was made, or was due. */
struct ht_scan_attempt {
	int64_t ms;
	int64_t pause_us;
	struct ht_amount live;
	struct ht_amount unreachable; /* Before any suppression. */
	enum ht_scan_cause cause;
	uint32_t number;  /* Among its recording's completed scans, from 1; 0 if it was refused. */
	uint32_t refusal; /* A string. */
	uint32_t file;	  /* Which of several merged recordings it is from, counting from 0. */
	bool is_used;
	bool is_of_base; /* Of a diff. */
};

/* What a root alone leads to, or what it is the nearest of several roots to. */
struct ht_holder {
	struct ht_amount held;
	enum ht_root_kind kind;
	bool is_shared;
	uint32_t name; /* A string: that of the variable, thread or mapping, or 0. */
	uint32_t thread;
	uint32_t trace; /* That made the mapping. */
};

/* Blocks of one stack, in the tree below a holder. A parent comes before its children. */
struct ht_held {
	struct ht_amount held; /* With all that is below. */
	struct ht_amount own;
	uint32_t holder;
	uint32_t parent; /* Or HT_NO_PARENT. */
	uint32_t trace;
};

/* In a diff, the base's entries are negative. */
struct ht_holdings {
	HT_ARRAY(struct ht_holder) holders;
	HT_ARRAY(struct ht_held) held;
};

struct ht_scans {
	HT_ARRAY(struct ht_scan_attempt) attempts;
	struct ht_holdings holdings;

	/* Counts of recordings. One that ends in exec has no heap left to scan, and is in neither.
	 */
	uint32_t scanned;
	uint32_t unscanned;
	uint32_t why_unscanned; /* A string: the first reason, with its remedy. */
	bool is_worth_telling;	/* The summary should give that reason. */
	uint32_t why_stale;	/* A string: a scan after the one that is used was refused. */
};

static inline void ht_holdings_deinit(struct ht_holdings *holdings)
{
	free(holdings->holders.items);
	free(holdings->held.items);
	*holdings = (struct ht_holdings){ 0 };
}

/* Whether the unreachable figures mean anything, if only for some of the recordings. */
static inline bool ht_has_scan(const struct ht_scans *scans)
{
	return scans->scanned != 0;
}

/* Whether their total is that of the whole profile. */
static inline bool ht_is_fully_scanned(const struct ht_scans *scans)
{
	return scans->scanned && !scans->unscanned;
}
