/*
 * Builds the data of the browser report: one JSON document, whose shape script/data.js declares.
 * Every list in it is bounded, and what a list leaves out is pooled or counted.
 */
#pragma once

#include "analyzer/report/export/json.h"
#include "analyzer/report/html/palette.h"

struct ht_page {
	struct ht_report *report;
	struct ht_palette palette;
	struct ht_json json;
	/* The most nodes in a tree; the other lists are limited in proportion. */
	size_t budget;
	struct ht_costs scale; /* What a share of each cost is a share of. */

	/* The spans and texts that the document refers to by number. It lists them last. */
	HT_ARRAY(struct ht_span) frames;
	struct ht_interner frame_keys;
	struct ht_interner texts;
};

/* In page_frames.c. Equal spans of different foldings get one number. */
uint32_t ht_page_frame(struct ht_page *page, const struct ht_folding *folding, uint32_t span);
/* Writes the frames numbered so far, with their texts and crates, and forgets them. */
void ht_page_write_frames(struct ht_page *page);

/* In page_trees.c. */
void ht_page_write_tree(struct ht_page *page, const char *key, struct ht_folding *folding,
			bool is_bottom_up);

/* In page_tables.c. */
/* The sum of the shares of all costs, by which the page decides what to keep. */
double ht_page_weight(const struct ht_page *page, const struct ht_costs *costs);
void ht_page_write_calls(struct ht_page *page, struct ht_folding *folding);
void ht_page_write_timeline(struct ht_page *page);
/* Writes the sum of the lightest threads. Returns the others, to free. */
struct ht_thread *ht_page_pool_threads(struct ht_page *page, size_t *kept);
