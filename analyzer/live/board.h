/*
 * The figures that the live view shows. They are copied out of a replay from time to time, and
 * sites are known by their names, so they carry on from one part of a recording to the next.
 */
#pragma once

#include "analyzer/fold/folding.h"
#include "analyzer/replay/replay.h"

enum ht_live_order {
	HT_LIVE_BY_BYTES,
	HT_LIVE_BY_GROWTH,
	HT_LIVE_BY_CALLS,
	HT_LIVE_ORDER_COUNT
};

/*
 * A figure's value now and at two earlier times. Its change is measured from the older one. When
 * the newer is old enough it becomes the older, so the period slides without a long history.
 */
struct ht_sliding {
	int64_t now;
	int64_t newer;
	int64_t older;
};

static inline int64_t ht_sliding_change(struct ht_sliding figure)
{
	return figure.now - figure.older;
}

struct ht_live_site {
	const char *label;
	struct ht_sliding bytes;
	struct ht_sliding calls;
	int64_t earlier_calls; /* In the parts before the current one. */
};

struct ht_live_caller {
	char *label;
	uint32_t depth;
	int64_t bytes;
	int64_t calls; /* In the current file. */
};

/* Set `rules` and zero the rest. */
struct ht_board {
	const struct ht_folding_rules *rules;
	struct ht_interner labels;
	HT_ARRAY(struct ht_live_site) sites; /* By the number of the label, less 1. */
	struct ht_live_site total;
	struct ht_sliding growth_ms; /* The times of the sites' `bytes`, */
	struct ht_sliding rate_ms;   /* and of their `calls`. */
	int64_t first_ms;
	bool has_figures;

	struct ht_timeline timeline;
	struct ht_timeline_builder builder;
	int64_t charted_ms; /* The last point that has been taken from a replay. */
	int64_t rss_bytes;
	int64_t wall_ms;
	struct ht_recorded_process process; /* Only what tells recordings apart. */
	uint64_t part;
	bool is_sampled;
	bool is_attached;
	char *command;
	char *warning; /* The latest, or NULL. */
	size_t warning_count;

	uint32_t opened; /* The number of the site whose callers are wanted, or 0. */
	HT_ARRAY(struct ht_live_caller) callers;
};

/* is_current says that the replay has read all there is of a running program. */
void ht_board_update(struct ht_board *board, const struct ht_replay *replay, bool is_current,
		     enum ht_live_order order);
/* The next update is from another file. */
void ht_board_leave_file(struct ht_board *board);
void ht_board_deinit(struct ht_board *board);

/* Calls a second, growth or bytes. */
int64_t ht_board_figure(const struct ht_board *board, const struct ht_live_site *site,
			enum ht_live_order order);
/* The numbers of the sites that have something to show, largest first. The caller frees them. */
uint32_t *ht_board_rank(const struct ht_board *board, enum ht_live_order order, size_t *count);
