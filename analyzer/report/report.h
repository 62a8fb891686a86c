/*
 * What every view and output format is given. The profile is read-only here, and so is all that it
 * points to. What a report works out or finds worth noting, it keeps in struct ht_report.
 */
#pragma once

#include <stdio.h>

#include "analyzer/views/growth.h"
#include "analyzer/views/tree.h"

/* An option that may be left to each format's default. */
enum ht_choice {
	HT_DEFAULT,
	HT_NO,
	HT_YES
};

enum {
	HT_MAX_VIEWS = 16
};

/* Zero is the default of each field, except for the threshold. */
struct ht_report_options {
	/* These choose the views. With none of them, the text report is the summary. */
	bool view_flags[HT_MAX_VIEWS]; /* By enum ht_view_id, for the views that have a flag. */
	bool tree;
	bool bottom_up;
	enum ht_grouping by;
	const char *site; /* The pattern of --site. */

	enum ht_cost cost;
	bool has_cost;	  /* The user chose it. */
	double threshold; /* In percent; negative for the format's default. */
	uint32_t depth;
	uint32_t top;	 /* Sites in each section, or rows in a table. */
	bool with_lines; /* Folded stacks tell lines apart. */
	enum ht_choice sections[HT_COST_COUNT];
	enum ht_choice list_suppressions;

	/* The options that heaptrack_print has. */
	enum ht_choice merge_backtraces;
	uint32_t backtraces_per_site;
	enum ht_cost flamegraph_cost;
	double massif_threshold;
	uint32_t massif_detailed_every;
};

struct ht_style {
	unsigned width; /* In columns; 0 if lines may be any length. */
	bool colour;
	bool unicode;
};

struct ht_report {
	const struct ht_profile *profile;
	struct ht_folding *folding;
	const struct ht_report_options *options;
	const char *source; /* The first recording's path. */
	FILE *out;	    /* The caller checks it for errors. */
	struct ht_style style;
	struct ht_sites sites; /* Filled by the first call of ht_report_sites. */
	struct ht_messages
		notes; /* The profile's, then those that the outputs so far have added. */
	bool has_symbol_note;
	bool has_told_of_scans; /* In the text that is being written. */
};

/* Borrows folding and options. Set `out` and `style` before each output. */
void ht_report_init(struct ht_report *report, struct ht_folding *folding,
		    const struct ht_report_options *options, const char *source);
void ht_report_deinit(struct ht_report *report);

const struct ht_sites *ht_report_sites(struct ht_report *report);
/* The options' pruning; unless they say otherwise, it keeps default_percent of peak or calls. */
struct ht_pruning ht_report_pruning(const struct ht_report *report, double default_percent);
/*
 * For an export that spells out every stack: the options' pruning by the costs in the mask, which
 * by default keeps all that fits in a bounded size. frame_bytes says what one frame takes.
 */
struct ht_pruning ht_report_export_pruning(struct ht_report *report, const struct ht_tree *tree,
					   unsigned cost_mask,
					   size_t (*frame_bytes)(const struct ht_span *span));
/* The profile's tree, in the direction that the options ask for. */
void ht_report_tree(struct ht_report *report, const struct ht_pruning *pruning,
		    struct ht_tree *ret);
/* Call this for each span that is shown. The first costly one without a symbol adds a note. */
void ht_report_check_name(struct ht_report *report, uint32_t span, const struct ht_costs *costs);
