/*
 * The figures that are kept for every stack, span, site and thread. In a diff they can be negative.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum ht_cost {
	HT_COST_PEAK, /* Bytes live at the first moment when the total was highest. */
	HT_COST_ALLOCATIONS,
	HT_COST_ALLOCATED,
	HT_COST_TEMPORARY,
	HT_COST_TEMPORARY_BYTES,
	HT_COST_LEAKED,	     /* Bytes live at the end of the recording or time window. */
	HT_COST_UNREACHABLE, /* Bytes that a scan found no pointer to, directly or indirectly. */
	HT_COST_COUNT
};

enum {
	HT_EVENT_COST_COUNT = HT_COST_UNREACHABLE /* The costs before it follow from the events. */
};

struct ht_costs {
	int64_t of[HT_COST_COUNT];
};

struct ht_amount {
	int64_t bytes;
	int64_t blocks;
};

/* How many blocks make up the bytes of HT_COST_PEAK, HT_COST_LEAKED and HT_COST_UNREACHABLE. */
struct ht_block_counts {
	int64_t at_peak;
	int64_t live;
	int64_t unreachable;
	struct ht_amount
		indirect; /* The part of the last that other unreachable blocks point to. */
};

struct ht_cost_info {
	const char *name; /* On the command line. */
	const char *key;  /* In JSON. */
	bool is_bytes;
};
extern const struct ht_cost_info ht_cost_infos[HT_COST_COUNT];

static inline void ht_costs_add(struct ht_costs *sum, const struct ht_costs *costs, int sign)
{
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		sum->of[cost] += sign * costs->of[cost];
}

static inline void ht_amount_add(struct ht_amount *sum, struct ht_amount amount, int sign)
{
	sum->bytes += sign * amount.bytes;
	sum->blocks += sign * amount.blocks;
}

static inline void ht_block_counts_add(struct ht_block_counts *sum, struct ht_block_counts counts,
				       int sign)
{
	sum->at_peak += sign * counts.at_peak;
	sum->live += sign * counts.live;
	sum->unreachable += sign * counts.unreachable;
	ht_amount_add(&sum->indirect, counts.indirect, sign);
}

static inline bool ht_costs_are_zero(const struct ht_costs *costs)
{
	int64_t bits = 0;
	for (int cost = 0; cost < HT_COST_COUNT; cost++)
		bits |= costs->of[cost];
	return !bits;
}

/* For sorting: the larger magnitude of `first` comes first, and the other costs break ties. */
int ht_costs_order(const struct ht_costs *a, const struct ht_costs *b, enum ht_cost first);
