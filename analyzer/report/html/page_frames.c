/* The page's tables of frames, texts and crates, with all that the script needs to fold stacks. */
#include "analyzer/report/html/page.h"

enum {
	/* Long texts are cut in proportion to the budget. The first budget cuts no real name. */
	BUDGET_PER_TEXT_BYTE = 2,
	LEAST_TEXT_BYTES = 200
};

static uint32_t number_span(struct ht_page *page, struct ht_span span)
{
	uintptr_t key[] = { (uintptr_t)span.name,
			    (uintptr_t)span.file,
			    (uintptr_t)span.module,
			    (uintptr_t)span.crate,
			    span.line,
			    span.kind };
	uint32_t number = ht_intern(&page->frame_keys, key, sizeof(key)) - 1;
	if (number == page->frames.count) {
		span.function = span.function == UINT32_MAX ? number : span.function;
		ht_push(&page->frames, span);
	}
	return number;
}

uint32_t ht_page_frame(struct ht_page *page, const struct ht_folding *folding, uint32_t span)
{
	/* All foldings number their frames alike. The options' own has the flags that count. */
	if (!ht_is_collapsed(folding, span))
		folding = page->report->folding;
	struct ht_span line = *ht_span_at(folding, span);
	struct ht_span function = *ht_span_at(folding, line.function);
	function.function = UINT32_MAX;
	line.function = number_span(page, function);
	return number_span(page, line);
}

void ht_page_write_text(struct ht_page *page, const char *key, const char *text)
{
	size_t length = strnlen(text, LEAST_TEXT_BYTES + page->budget / BUDGET_PER_TEXT_BYTE);
	struct ht_text kept = { 0 };
	while ((text[length] & 0xc0) == 0x80)
		length--;
	ht_text_printf(&kept, "%.*s%s", (int)length, text, text[length] ? "..." : "");
	ht_json_integer(&page->json, key, ht_intern_string(&page->texts, ht_text_string(&kept)));
	ht_text_deinit(&kept);
}

/*
 * The crates whose collapsing takes the frame along, the first of which then names it. One that the
 * options collapse without this frame is not among them.
 */
static void write_collapsing_crates(struct ht_page *page, const struct ht_span *span,
				    bool is_called_by_rayon)
{
	const struct ht_folding *folding = page->report->folding;
	struct ht_slice label =
		ht_crate_label(&folding->rules->crates, span->crate, is_called_by_rayon);
	uint32_t crates[] = { ht_palette_find_crate(
				      &page->palette, folding->strings,
				      ht_crate_family(span->crate, is_called_by_rayon)),
			      ht_palette_find(&page->palette, span) };
	ht_json_open(&page->json, NULL, '[');
	for (size_t i = crates[0] == crates[1]; i < HT_COUNT(crates); i++) {
		const struct ht_swatch *swatch = &page->palette.swatches.items[crates[i]];
		if (swatch->is_crate && (!swatch->is_collapsed || ht_slice_is(label, swatch->name)))
			ht_json_integer(&page->json, NULL, crates[i]);
	}
	ht_json_close(&page->json, ']');
}

/* Both lists are by context, which is whether rayon has called the frame. */
static void write_contexts(struct ht_page *page, const struct ht_span *span)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, "collapsesWith", '[');
	for (int context = false; context <= true; context++)
		write_collapsing_crates(page, span, context);
	ht_json_close(json, ']');
	ht_json_open(json, "nextContexts", '[');
	for (int context = false; context <= true; context++)
		ht_json_integer(json, NULL, ht_span_passes_rayon_on(span, context));
	ht_json_close(json, ']');
}

static void write_traits(struct ht_json *json, const struct ht_span *span)
{
	const struct {
		const char *key;
		bool holds;
	} traits[] = {
		{ "isOwnCode", ht_is_own_code(span) },
		{ "isOwnLine", ht_is_own_line(span) },
		{ "isRuntime", span->flags & HT_SPAN_IS_RUNTIME },
		{ "isAllocator", span->flags & HT_SPAN_IS_ALLOCATOR },
		{ "isUnnamed", span->flags & HT_SPAN_IS_UNNAMED },
		{ "isClosure", span->flags & HT_SPAN_IS_CLOSURE },
		{ "sharesAddress", span->flags & HT_SPAN_SHARES_ADDRESS },
		{ "inferred", span->flags & HT_SPAN_IS_INFERRED },
		{ "lacksEvidence", span->flags & HT_SPAN_LACKS_EVIDENCE },
	};
	for (size_t i = 0; i < HT_COUNT(traits); i++)
		if (traits[i].holds)
			ht_json_bool(json, traits[i].key, true);
}

static void write_frame(struct ht_page *page, const struct ht_span *span)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, NULL, '{');
	ht_json_string(json, "kind", ht_span_kind_names[span->kind]);
	ht_page_write_text(page, "name", span->name);
	ht_page_write_text(page, "fullName", span->full_name);
	ht_page_write_text(page, "file", span->file);
	ht_page_write_text(page, "module", span->module);
	ht_json_integer(json, "line", span->line);
	ht_json_integer(json, "function", span->function);
	ht_json_integer(json, "crate", ht_palette_find(&page->palette, span));
	ht_json_integer(json, "shade", (int64_t)(100 * ht_palette_shade(span)));
	if ((span->flags & HT_SPAN_IS_INFERRED) && (span->flags & HT_SPAN_IS_UNNAMED))
		ht_page_write_text(page, "shortFile", ht_inferred_short_path(span->file));
	write_traits(json, span);
	write_contexts(page, span);
	ht_json_close(json, '}');
}

/* A crate that no listed frame has is written as null, which keeps the document small. */
static void write_crates(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	HT_AUTO_FREE bool *is_used = ht_new(bool, page->palette.swatches.count);
	ht_for_each (span, &page->frames)
		is_used[ht_palette_find(&page->palette, span)] = true;
	ht_json_open(json, "crates", '[');
	ht_for_each (swatch, &page->palette.swatches) {
		if (!is_used[swatch - page->palette.swatches.items] && !swatch->starts_collapsed) {
			ht_json_string(json, NULL, NULL);
			continue;
		}
		ht_json_open(json, NULL, '{');
		ht_page_write_text(page, "name", swatch->name);
		ht_json_integer(json, "hue", swatch->hue);
		ht_json_integer(json, "saturation", swatch->saturation);
		ht_json_bool(json, "isCrate", swatch->is_crate);
		ht_json_bool(json, "isRuntime", ht_label_is_runtime(ht_slice_of(swatch->name)));
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void write_rules(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	const struct ht_report *report = page->report;
	ht_json_open(json, "rules", '{');
	ht_json_bool(json, "foldsRecursion", !report->folding->rules->expand_recursion);
	ht_json_bool(json, "keepsLibraryFrames", report->profile->counts_pages);
	ht_json_integer(json, "mostPassedFrames", HT_MAX_PASSED_FRAMES);
	ht_json_integer(json, "mostLabelCrates", HT_MAX_LABEL_CRATES);
	ht_json_integer(json, "mostCrateCharacters", HT_MAX_LABEL_CRATE_BYTES);
	ht_json_close(json, '}');
}

void ht_page_write_frames(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, "frames", '[');
	ht_for_each (span, &page->frames)
		write_frame(page, span);
	ht_json_close(json, ']');
	write_crates(page);
	write_rules(page);
	ht_json_open(json, "texts", '[');
	for (uint32_t number = 0; number <= page->texts.entries.count; number++)
		ht_json_string(json, NULL, ht_string(&page->texts, number));
	ht_json_close(json, ']');

	free(page->frames.items);
	memset(&page->frames, 0, sizeof(page->frames));
	ht_interner_deinit(&page->frame_keys);
	ht_interner_deinit(&page->texts);
}
