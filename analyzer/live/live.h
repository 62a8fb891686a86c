/* --live: follows a recording, and shows it on a screen, or else in summaries at intervals. */
#pragma once

#include "analyzer/live/board.h"

struct ht_live_options {
	const char *path;
	struct ht_naming naming;
	const struct ht_folding_rules *folding;
	enum ht_live_order order;
	/* These three are for summaries, and 0 is the default. */
	uint32_t top;
	uint32_t width;
	int64_t interval_ms;
};

/* A screen stays until the user quits. Summaries end with the recording. Ctrl-C ends both. */
struct ht_error *ht_live_run(const struct ht_live_options *options);
