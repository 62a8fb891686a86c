#include "analyzer/report/html/palette.h"

#include <sys/param.h>

#include "analyzer/profile/names.h"

enum {
	SATURATION = 64,
	RUNTIME_SATURATION = 18,
	LABEL_HUE = 220,
	LABEL_SATURATION = 6,
	SHADES = 7
};

static uint64_t origin_of(const struct ht_span *span)
{
	return *span->crate ? (uint64_t)(uintptr_t)span->crate << 1
			    : (uint64_t)(uintptr_t)span->module << 1 | 1;
}

uint32_t ht_palette_find(const struct ht_palette *palette, const struct ht_span *span)
{
	return span->kind == HT_SPAN_FRAME ? ht_index_map_get(&palette->by_origin, origin_of(span))
					   : 0;
}

uint32_t ht_palette_find_crate(const struct ht_palette *palette, struct ht_string_pool *strings,
			       struct ht_slice name)
{
	return ht_index_map_get(&palette->by_name, ht_pair(ht_pool_add(strings, name), true));
}

double ht_palette_shade(const struct ht_span *span)
{
	uint64_t hash = 0;
	for (const char *at = span->name; *at; at++)
		hash = hash * 31 + (unsigned char)*at;
	return (double)(ht_hash_word(hash) % SHADES) / (SHADES - 1);
}

/* A crate goes by its family's name, unless the options treat the two differently. */
static struct ht_slice name_of_crate(const struct ht_crate_rules *rules, const char *crate,
				     bool *is_collapsed)
{
	struct ht_slice label = ht_crate_label(rules, crate, false);
	if ((*is_collapsed = label.length != 0))
		return label;
	struct ht_slice family = ht_crate_family(crate, false);
	HT_AUTO_FREE char *head = strndup(family.bytes, family.length);
	ht_must(head);
	return ht_crate_label(rules, head, false).length ? ht_slice_of(crate) : family;
}

static void add_origin(struct ht_palette *palette, struct ht_folding *folding,
		       const struct ht_span *span)
{
	struct ht_index_map *by_name = &palette->by_name;
	struct ht_swatch swatch = { .is_crate = *span->crate != '\0', .is_runtime = true };
	struct ht_slice name = swatch.is_crate ? name_of_crate(&folding->rules->crates, span->crate,
							       &swatch.is_collapsed)
					       : ht_slice_of(ht_base_name(span->module));
	uint32_t string = ht_pool_add(folding->strings, name);
	uint64_t key = ht_pair(string, swatch.is_crate);
	if (!ht_index_map_get(by_name, key)) {
		swatch.name = ht_pool_string(folding->strings, string);
		swatch.starts_collapsed = swatch.is_collapsed;
		swatch.is_library = ht_slice_is(name, "std") || ht_slice_is(name, "rayon");
		ht_map_put(by_name, key, palette->swatches.count);
		ht_push(&palette->swatches, swatch);
	}
	ht_map_put(&palette->by_origin, origin_of(span), ht_index_map_get(by_name, key));
}

static void weigh_sites(struct ht_palette *palette, const struct ht_sites *sites)
{
	static const enum ht_cost costs[] = { HT_COST_PEAK, HT_COST_ALLOCATIONS };
	for (size_t i = 0; i < HT_COUNT(costs); i++) {
		HT_AUTO_FREE double *sums = ht_new(double, palette->swatches.count);
		double total = 0;
		ht_for_each (site, &sites->all) {
			double amount = (double)llabs(site->costs.of[costs[i]]);
			sums[ht_palette_find(palette, ht_span_at(sites->folding, site->span))] +=
				amount;
			total += amount;
		}
		ht_for_each (swatch, &palette->swatches)
			swatch->site_share =
				MAX(swatch->site_share,
				    sums[swatch - palette->swatches.items] / MAX(total, 1));
	}
}

static int largest_share_first(const void *a, const void *b)
{
	const struct ht_swatch *left = *(struct ht_swatch *const *)a;
	const struct ht_swatch *right = *(struct ht_swatch *const *)b;
	int order = ht_compare(right->site_share, left->site_share);
	order = order ? order : ht_compare(right->spans, left->spans);
	return order ? order : ht_compare(left, right);
}

/* By rank and not by a hash of the name, so that the crates that matter never look alike. */
static void assign_colours(struct ht_palette *palette)
{
	static const unsigned hues[] = { 28, 205, 140, 275, 50, 340, 175, 235, 90, 5, 305 };
	static const unsigned runtime_hues[] = { 215, 40, 150 };
	size_t count = palette->swatches.count - 1;
	HT_AUTO_FREE struct ht_swatch **ranked = ht_new(struct ht_swatch *, count);
	for (size_t i = 0; i < count; i++)
		ranked[i] = &palette->swatches.items[i + 1];
	qsort(ranked, count, sizeof(*ranked), largest_share_first);
	for (size_t i = 0, bright = 0, dull = 0; i < count; i++) {
		bool is_runtime = ranked[i]->is_runtime;
		size_t round = bright / HT_COUNT(hues);
		ranked[i]->saturation =
			is_runtime ? RUNTIME_SATURATION : SATURATION - round % 3 * 12;
		ranked[i]->hue = is_runtime ? runtime_hues[dull++ % HT_COUNT(runtime_hues)]
					    : (hues[bright++ % HT_COUNT(hues)] + round * 13) % 360;
	}
}

void ht_palette_init(struct ht_palette *palette, struct ht_report *report)
{
	const struct ht_sites *sites = ht_report_sites(report);
	*palette = (struct ht_palette){ 0 };
	ht_push(&palette->swatches,
		(struct ht_swatch){ .name = "", .hue = LABEL_HUE, .saturation = LABEL_SATURATION });
	ht_for_each (span, &report->folding->spans) {
		if (span->kind != HT_SPAN_FRAME || !(*span->crate || *span->module))
			continue;
		if (!ht_palette_find(palette, span))
			add_origin(palette, report->folding, span);
		struct ht_swatch *swatch = &palette->swatches.items[ht_palette_find(palette, span)];
		swatch->spans++;
		swatch->is_runtime &= (span->flags & HT_SPAN_IS_RUNTIME) != 0;
		swatch->is_library |= swatch->is_crate && ht_path_crate(span->file).length;
	}
	weigh_sites(palette, sites);
	assign_colours(palette);
}

void ht_palette_deinit(struct ht_palette *palette)
{
	free(palette->swatches.items);
	ht_index_map_deinit(&palette->by_origin);
	ht_index_map_deinit(&palette->by_name);
}
