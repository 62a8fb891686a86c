/* The page's tables of frames, texts and crates. */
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
	struct ht_span line = *ht_span_at(folding, span);
	struct ht_span function = *ht_span_at(folding, line.function);
	function.function = UINT32_MAX;
	line.function = number_span(page, function);
	return number_span(page, line);
}

static void write_text_number(struct ht_page *page, const char *key, const char *text)
{
	size_t length = strnlen(text, LEAST_TEXT_BYTES + page->budget / BUDGET_PER_TEXT_BYTE);
	struct ht_text kept = { 0 };
	while ((text[length] & 0xc0) == 0x80)
		length--;
	ht_text_printf(&kept, "%.*s%s", (int)length, text, text[length] ? "..." : "");
	ht_json_integer(&page->json, key, ht_intern_string(&page->texts, ht_text_string(&kept)));
	ht_text_deinit(&kept);
}

static void write_frame(struct ht_page *page, const struct ht_span *span)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, NULL, '{');
	ht_json_string(json, "kind", ht_span_kind_names[span->kind]);
	write_text_number(page, "name", span->name);
	write_text_number(page, "fullName", span->full_name);
	write_text_number(page, "file", span->file);
	write_text_number(page, "module", span->module);
	ht_json_integer(json, "line", span->line);
	ht_json_integer(json, "function", span->function);
	ht_json_integer(json, "crate", ht_palette_find(&page->palette, span));
	ht_json_integer(json, "shade", (int64_t)(100 * ht_palette_shade(span)));
	ht_json_bool(json, "isPlumbing", span->flags & (HT_SPAN_IS_RUNTIME | HT_SPAN_IS_ALLOCATOR));
	if (span->flags & HT_SPAN_IS_INFERRED)
		ht_json_bool(json, "inferred", true);
	if (span->flags & HT_SPAN_LACKS_EVIDENCE)
		ht_json_bool(json, "lacksEvidence", true);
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
		if (!is_used[swatch - page->palette.swatches.items] && !swatch->is_collapsed) {
			ht_json_string(json, NULL, NULL);
			continue;
		}
		ht_json_open(json, NULL, '{');
		write_text_number(page, "name", swatch->name);
		ht_json_integer(json, "hue", swatch->hue);
		ht_json_integer(json, "saturation", swatch->saturation);
		ht_json_bool(json, "isCrate", swatch->is_crate);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

void ht_page_write_frames(struct ht_page *page)
{
	struct ht_json *json = &page->json;
	ht_json_open(json, "frames", '[');
	ht_for_each (span, &page->frames)
		write_frame(page, span);
	ht_json_close(json, ']');
	write_crates(page);
	ht_json_open(json, "texts", '[');
	for (uint32_t number = 0; number <= page->texts.entries.count; number++)
		ht_json_string(json, NULL, ht_string(&page->texts, number));
	ht_json_close(json, ']');

	free(page->frames.items);
	memset(&page->frames, 0, sizeof(page->frames));
	ht_interner_deinit(&page->frame_keys);
	ht_interner_deinit(&page->texts);
}
