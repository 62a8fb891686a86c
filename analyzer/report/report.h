/* What every output format is given, and the table of formats. */
#pragma once

#include <stdio.h>

#include "analyzer/views/sites.h"
#include "analyzer/views/tree.h"

/* An option that may be left to each format's default. */
enum ht_choice {
	HT_DEFAULT,
	HT_NO,
	HT_YES
};

/* Zero is the default of each field, but for the threshold. */
struct ht_report_options {
	/* The views. With none of them, the text report is the summary. */
	bool tree;
	bool bottom_up;
	bool growth;
	bool histogram;
	bool memory;
	bool threads;
	enum ht_grouping by;

	enum ht_cost cost;
	bool has_cost;	  /* The user chose it. */
	double threshold; /* In percent; negative for the format's default. */
	uint32_t depth;
	uint32_t top;	 /* Sites in each section, or rows in a table. */
	bool with_lines; /* Folded stacks tell lines apart. */
	enum ht_choice sections[HT_COST_COUNT];
	enum ht_choice list_suppressions;

	/* heaptrack_print's. */
	enum ht_choice merge_backtraces;
	uint32_t backtraces_per_site;
	enum ht_cost flamegraph_cost;
	double massif_threshold;
	uint32_t massif_detailed_every;
};

static inline bool ht_report_has_view(const struct ht_report_options *options)
{
	return options->tree || options->bottom_up || options->growth || options->histogram ||
	       options->memory || options->threads || options->by != HT_BY_NOTHING;
}

struct ht_style {
	unsigned width; /* In columns; 0 if lines may be any length. */
	bool colour;
	bool unicode;
};

struct ht_report {
	struct ht_profile *profile;
	struct ht_folding *folding;
	const struct ht_report_options *options;
	const char *source; /* The first recording's path. */
	FILE *out;	    /* The caller checks it for errors. */
	struct ht_style style;
	struct ht_sites sites; /* Use ht_report_sites. */
	bool has_symbol_note;
};

struct ht_format {
	const char *name;
	const char *file_names; /* Globs for the files that get this format, between spaces. */
	struct ht_error *(*write)(struct ht_report *report); /* NULL for the recording itself. */
	size_t moments;					     /* How many the timeline needs. */
	bool is_binary;
	bool refuses_diff;
	bool shows_notes; /* If not, the command prints the profile's notes on stderr. */
};

/* Ends with a NULL name. The first is the default. */
extern const struct ht_format ht_formats[];
/* The files of heaptrack_print's -F and -H, which have no name for --format. */
extern const struct ht_format ht_heaptrack_backtraces;
extern const struct ht_format ht_heaptrack_sizes;
/* Both return NULL if there is none. */
const struct ht_format *ht_format_named(const char *name);
const struct ht_format *ht_format_for_file(const char *path);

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
/* Call this for a span that shows with this much of the total; it may add a note on symbols. */
void ht_report_check_name(struct ht_report *report, uint32_t span, const struct ht_costs *costs);
void ht_report_deinit(struct ht_report *report);

struct ht_error *ht_write_text(struct ht_report *report);
struct ht_error *ht_write_json(struct ht_report *report);
struct ht_error *ht_write_html(struct ht_report *report);
struct ht_error *ht_write_svg(struct ht_report *report);
struct ht_error *ht_write_folded(struct ht_report *report);
struct ht_error *ht_write_massif(struct ht_report *report);
struct ht_error *ht_write_pprof(struct ht_report *report);
struct ht_error *ht_write_heaptrack(struct ht_report *report);
