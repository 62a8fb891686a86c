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
	/* The most nodes in a prepared tree; the other lists are limited in proportion. */
	size_t budget;
	struct ht_costs scale;	/* What a share of each cost is a share of. */
	int64_t *stack_weights; /* See page_trees.c. NULL until it needs them. */

	/* The spans and texts that the document refers to by number. It lists them last. */
	HT_ARRAY(struct ht_span) frames;
	struct ht_interner frame_keys;
	struct ht_interner texts;
};

static inline bool ht_page_has_scan(const struct ht_page *page)
{
	return ht_has_scan(&page->report->profile->scans);
}

/* In page_frames.c. Equal spans of different foldings get one number. */
uint32_t ht_page_frame(struct ht_page *page, const struct ht_folding *folding, uint32_t span);
/* Writes the text's number. */
void ht_page_write_text(struct ht_page *page, const char *key, const char *text);
/* Writes the frames numbered so far, with their texts, crates and folding rules, and forgets them.
 */
void ht_page_write_frames(struct ht_page *page);

/* In page_trees.c. */
/* Writes the stacks before any folding. Returns false if the lightest had to be pooled. */
bool ht_page_write_stacks(struct ht_page *page);
void ht_page_write_tree(struct ht_page *page, const char *key, struct ht_folding *folding,
			bool is_bottom_up);

/* In page_tables.c. */
/* The sum of the shares of all costs, by which the page decides what to keep. */
double ht_page_weight(const struct ht_page *page, const struct ht_costs *costs);
void ht_page_write_costs(struct ht_page *page, const char *key, const struct ht_costs *costs);
void ht_page_write_calls(struct ht_page *page, struct ht_folding *folding);
/* Writes the sum of the lightest threads. Returns the others, to free. */
struct ht_thread *ht_page_pool_threads(struct ht_page *page, size_t *kept);
void ht_page_write_holders(struct ht_page *page);

/* In page_times.c. */
/* Writes at most `most` points, each of which may stand for several. */
void ht_page_write_points(struct ht_page *page, const char *key, const struct ht_timeline *timeline,
			  size_t most);
/* is_listed has an entry for each site. It is set for those that get a series of their own. */
void ht_page_write_timeline(struct ht_page *page, bool *is_listed);
void ht_page_write_processes(struct ht_page *page);

/* In page_sites.c. The first two set is_listed for the sites that they name. */
void ht_page_write_rankings(struct ht_page *page, bool *is_listed);
void ht_page_write_growth(struct ht_page *page, bool *is_listed);
void ht_page_write_site_details(struct ht_page *page, const bool *is_listed);
