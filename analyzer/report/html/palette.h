/* Gives each crate a colour, the same in the page and in the SVG. */
#pragma once

#include "analyzer/report/report.h"

/* The colour of a crate or family of crates, or of a module whose frames have no crate. */
struct ht_swatch {
	const char *name;
	double site_share; /* The larger of its sites' shares of the peak and of the calls. */
	size_t spans;
	unsigned hue;	     /* In degrees. */
	unsigned saturation; /* In percent. */
	bool is_crate;
	bool is_collapsed;     /* By the options. */
	bool starts_collapsed; /* In the page. */
	bool is_library;       /* Its sources are a package's, or the language's. */
	bool is_runtime;
};

struct ht_palette {
	HT_ARRAY(struct ht_swatch) swatches; /* The first is for spans with no crate or module. */
	struct ht_index_map by_origin;	     /* By the address of a crate's or module's name. */
	struct ht_index_map by_name;	     /* By a swatch's name, as a string, and is_crate. */
};

void ht_palette_init(struct ht_palette *palette, struct ht_report *report);
void ht_palette_deinit(struct ht_palette *palette);
/* An index into the swatches. The span may be from any folding of the report's profile. */
uint32_t ht_palette_find(const struct ht_palette *palette, const struct ht_span *span);
/* The swatch of the crate or family that has this name, or 0. */
uint32_t ht_palette_find_crate(const struct ht_palette *palette, struct ht_string_pool *strings,
			       struct ht_slice name);
/* From 0 to 1: sets a function off from its neighbours of the same crate. */
double ht_palette_shade(const struct ht_span *span);
