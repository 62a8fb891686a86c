/* A flame graph as an SVG picture. It has no script, since bug trackers remove or refuse those. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "analyzer/profile/names.h"
#include "analyzer/report/format.h"
#include "analyzer/report/html/palette.h"
#include "analyzer/report/units.h"

#define NARROWEST_PERCENT 0.1
#define CHARACTER_WIDTH 7.3

enum {
	WIDTH = 1200,
	MARGIN = 16,
	INNER_WIDTH = WIDTH - 2 * MARGIN,
	ROW_HEIGHT = 18,
	LINE_HEIGHT = 19,
	LINE_CHARACTERS = (int)(INNER_WIDTH / CHARACTER_WIDTH),
	MAX_BOXES = 5000,
	MAX_ROWS = 2000,
	MAX_TOOLTIP_CHARACTERS = 600,
	GROWTH_HUE = 8,
	SHRINKAGE_HUE = 205
};

/* Sibling nodes that are drawn as one: the lines of a function, or all that are too small. */
struct flame_box {
	int64_t amount;
	int64_t width; /* In a diff, growth plus shrinkage; otherwise the amount. */
	int64_t left;
	int64_t widest_line;
	uint32_t span; /* That of the widest line. */
	uint32_t depth;
	uint32_t first_node; /* The others follow in next_in_box. */
	bool has_several_lines;
};

struct flame_graph {
	struct ht_report *report;
	struct ht_palette palette;
	struct ht_tree tree;
	int64_t *widths; /* For each node. */
	uint32_t *next_in_box;
	HT_ARRAY(struct flame_box) boxes; /* Level by level. */
	double y;			  /* Where the next line of the heading goes. */
};

static void measure_nodes(struct flame_graph *flame)
{
	enum ht_cost cost = flame->report->options->cost;
	const struct ht_node *nodes = flame->tree.nodes.items;
	for (size_t i = flame->tree.nodes.count; i-- > 0;) {
		int64_t self = flame->tree.costs.items[i].of[cost];
		for (uint32_t child = nodes[i].first_child; child;
		     child = nodes[child].next_sibling) {
			self -= flame->tree.costs.items[child].of[cost];
			flame->widths[i] += flame->widths[child];
		}
		flame->widths[i] += llabs(self);
	}
}

static void add_to_box(struct flame_graph *flame, struct flame_box *box, uint32_t index)
{
	const struct ht_node *node = &flame->tree.nodes.items[index];
	box->has_several_lines |= box->first_node && box->span != node->span;
	box->amount += flame->tree.costs.items[index].of[flame->report->options->cost];
	box->width += flame->widths[index];
	if (flame->widths[index] > box->widest_line) {
		box->widest_line = flame->widths[index];
		box->span = node->span;
	}
	flame->next_in_box[index] = box->first_node;
	box->first_node = index;
}

static void group_children(struct flame_graph *flame, const struct flame_box *parent)
{
	const struct ht_node *nodes = flame->tree.nodes.items;
	struct ht_index_map numbers = { 0 };
	uint32_t node = parent->first_node;
	do {
		for (uint32_t child = nodes[node].first_child; child;
		     child = nodes[child].next_sibling) {
			uint32_t span = nodes[child].span;
			uint32_t key = flame->report->options->with_lines
					       ? span
					       : ht_span_at(flame->tree.folding, span)->function;
			if (!flame->widths[child])
				continue;
			if (!ht_index_map_get(&numbers, key)) {
				ht_map_put(&numbers, key, flame->boxes.count);
				ht_push(&flame->boxes,
					(struct flame_box){ .depth = parent->depth + 1 });
			}
			add_to_box(flame, &flame->boxes.items[ht_index_map_get(&numbers, key)],
				   child);
		}
	} while ((node = flame->next_in_box[node]));
	ht_index_map_deinit(&numbers);
}

static int widest_first(const void *a, const void *b)
{
	const struct flame_box *left = a;
	const struct flame_box *right = b;
	int order = ht_compare(right->width, left->width);
	return order ? order : ht_compare(left->span, right->span);
}

static void add_children(struct flame_graph *flame, struct flame_box parent, double least)
{
	size_t first = flame->boxes.count;
	group_children(flame, &parent);
	qsort(flame->boxes.items + first, flame->boxes.count - first, sizeof(struct flame_box),
	      widest_first);
	uint32_t asked = flame->report->options->depth;
	uint32_t deepest = asked ? MIN(asked, MAX_ROWS) : MAX_ROWS;
	struct flame_box rest = { .span = HT_SPAN_REMAINDER, .depth = parent.depth + 1 };
	while (flame->boxes.count > first &&
	       ((double)ht_last(&flame->boxes)->width < least || parent.depth == deepest)) {
		const struct flame_box *small = &flame->boxes.items[--flame->boxes.count];
		rest.amount += small->amount;
		rest.width += small->width;
	}
	if (rest.width)
		ht_push(&flame->boxes, rest);
	for (size_t i = first; i < flame->boxes.count; i++) {
		flame->boxes.items[i].left = parent.left;
		parent.left += flame->boxes.items[i].width;
	}
}

/* Returns false if that takes too many boxes. */
static bool lay_out(struct flame_graph *flame, double percent)
{
	double least = (double)flame->widths[0] * percent / 100;
	flame->boxes.count = 0;
	ht_push(&flame->boxes,
		(struct flame_box){
			.amount = flame->tree.costs.items[0].of[flame->report->options->cost],
			.width = flame->widths[0] });
	for (size_t i = 0; i < flame->boxes.count && flame->boxes.count <= MAX_BOXES; i++)
		if (flame->boxes.items[i].span != HT_SPAN_REMAINDER)
			add_children(flame, flame->boxes.items[i], least);
	return flame->boxes.count <= MAX_BOXES;
}

static const char *skip_characters(const char *text, size_t count)
{
	for (; *text && count; count--)
		while ((*++text & 0xc0) == 0x80)
			;
	return text;
}

/* The text is printable UTF-8, in which XML refuses only U+FFFE and U+FFFF. */
static void write_escaped(FILE *out, const char *text, const char *end)
{
	for (; text < end; text++) {
		if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3))
			fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)*(text += 2));
		else if (strchr("<>&", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

static void write_fitted(FILE *out, const char *text, size_t characters)
{
	bool fits = !*skip_characters(text, characters);
	write_escaped(out, text, skip_characters(text, fits ? characters : characters - 1));
	fputs(fits ? "" : "…", out);
}

/* A name that is too long loses its module and namespaces first. */
static void write_name(FILE *out, const char *name, size_t characters)
{
	const char *tail = name;
	while (*skip_characters(tail, characters - (tail != name))) {
		const char *end = tail + strcspn(tail, ":+<({[ ");
		if (ht_starts_with(end, "+0x"))
			tail = end + 1;
		else if (ht_starts_with(end, "::") && end[2] != '{')
			tail = end + 2;
		else
			break;
	}
	fputs(tail == name ? "" : "…", out);
	write_fitted(out, tail, characters - (tail != name));
}

/* As RGB, since not every viewer knows hsl(). */
static void write_fill(FILE *out, unsigned hue, double saturation, double lightness)
{
	static const unsigned offsets[] = { 0, 240, 120 };
	fputs(" fill=\"#", out);
	for (size_t i = 0; i < HT_COUNT(offsets); i++) {
		double sector = (offsets[i] + hue) % 360 / 30.0;
		double slope = MAX(-1, MIN(MIN(sector - 3, 9 - sector), 1));
		fprintf(out, "%02x",
			(unsigned)(255 * (lightness -
					  saturation * MIN(lightness, 1 - lightness) * slope)));
	}
	fputc('"', out);
}

static void write_change_fill(FILE *out, double change)
{
	write_fill(out, change > 0 ? GROWTH_HUE : SHRINKAGE_HUE, 0.85 * fabs(change),
		   0.86 - 0.16 * fabs(change));
}

static void write_tooltip(const struct flame_graph *flame, const struct flame_box *box)
{
	const struct ht_report *report = flame->report;
	const struct ht_span *span = ht_span_at(report->folding, box->span);
	fputs("<title>", report->out);
	write_fitted(report->out, span->full_name, MAX_TOOLTIP_CHARACTERS);
	if (*span->file) {
		fputc('\n', report->out);
		write_fitted(report->out, span->file, MAX_TOOLTIP_CHARACTERS);
		if (span->flags & HT_SPAN_IS_INFERRED)
			fputs(HT_INFERRED_MARK " (inferred)", report->out);
		else
			fprintf(report->out, ":%" PRIu32 "%s", span->line,
				box->has_several_lines ? " and other lines" : "");
	}
	fprintf(report->out, "\n%s",
		ht_format_cost(report->profile, report->options->cost, box->amount).text);
	if (!report->profile->is_diff && box->amount)
		fprintf(report->out, " (%.1f%%)",
			100.0 * (double)box->amount / (double)flame->widths[0]);
	fputs("</title>", report->out);
}

static void write_box(const struct flame_graph *flame, const struct flame_box *box)
{
	FILE *out = flame->report->out;
	const struct ht_span *span = ht_span_at(flame->report->folding, box->span);
	const struct ht_swatch *swatch =
		&flame->palette.swatches.items[ht_palette_find(&flame->palette, span)];
	double scale = (double)INNER_WIDTH / (double)MAX(flame->widths[0], 1);
	double x = MARGIN + (double)box->left * scale;
	double y = flame->y + (double)box->depth * ROW_HEIGHT;
	double width = box->depth ? (double)box->width * scale : INNER_WIDTH;
	fprintf(out, "<g data-depth=\"%" PRIu32 "\" data-amount=\"%" PRId64 "\">", box->depth,
		box->amount);
	write_tooltip(flame, box);
	fprintf(out, "<rect x=\"%.1f\" y=\"%.0f\" width=\"%.1f\" height=\"%d\" rx=\"2\"", x, y,
		MAX(width - 0.6, width / 2), ROW_HEIGHT - 1);
	if (flame->report->profile->is_diff)
		write_change_fill(out, (double)box->amount / (double)MAX(box->width, 1));
	else
		write_fill(out, swatch->hue, swatch->saturation / 100.0,
			   span->kind == HT_SPAN_FRAME ? 0.7 + 0.1 * ht_palette_shade(span) : 0.87);
	fputs("/>", out);
	if (width > 5 * CHARACTER_WIDTH) {
		fprintf(out, "<text x=\"%.1f\" y=\"%.0f\">", x + 4, y + ROW_HEIGHT - 5);
		write_name(out, span->name, (size_t)((width - 6) / CHARACTER_WIDTH));
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void write_line(struct flame_graph *flame, const char *class, const char *text,
		       const char *end)
{
	fprintf(flame->report->out, "<text class=\"%s\" x=\"%d\" y=\"%.0f\">", class, MARGIN,
		flame->y += LINE_HEIGHT);
	if (end)
		write_escaped(flame->report->out, text, end);
	else
		write_fitted(flame->report->out, text, LINE_CHARACTERS);
	fputs("</text>\n", flame->report->out);
}

static void write_messages(struct flame_graph *flame, const char *class,
			   const struct ht_messages *messages)
{
	ht_for_each (message, messages) {
		struct ht_text line = { 0 };
		ht_text_printf(&line, "%s: %s", class, *message);
		for (const char *at = ht_text_string(&line); *at;
		     at = skip_characters(at, LINE_CHARACTERS))
			write_line(flame, class, at, skip_characters(at, LINE_CHARACTERS));
		ht_text_deinit(&line);
	}
}

/* Follows the call that writes its fill. Returns where the next key goes. */
static double write_key(const struct flame_graph *flame, double x, const char *name)
{
	const size_t longest = 30;
	FILE *out = flame->report->out;
	fprintf(out, " x=\"%.0f\" y=\"%.0f\" width=\"11\" height=\"11\" rx=\"2\"/>", x,
		flame->y - 10);
	fprintf(out, "<text class=\"key\" x=\"%.0f\" y=\"%.0f\">", x + 16, flame->y);
	write_fitted(out, name, longest);
	fputs("</text>\n", out);
	return x + 32 + CHARACTER_WIDTH * (double)strnlen(name, longest);
}

static void write_legend(struct flame_graph *flame)
{
	FILE *out = flame->report->out;
	double x = MARGIN;
	flame->y += LINE_HEIGHT + 4;
	for (int change = 1; flame->report->profile->is_diff && change >= -1; change -= 2) {
		fputs("<rect", out);
		write_change_fill(out, change);
		x = write_key(flame, x, change > 0 ? "grew" : "shrank");
	}
	HT_AUTO_FREE bool *is_listed = ht_new(bool, flame->palette.swatches.count);
	ht_for_each (box, &flame->boxes) {
		uint32_t index = ht_palette_find(&flame->palette,
						 ht_span_at(flame->report->folding, box->span));
		const struct ht_swatch *swatch = &flame->palette.swatches.items[index];
		if (flame->report->profile->is_diff || !index || is_listed[index] ||
		    box->width < flame->widths[0] / 100 || x > WIDTH * 0.78)
			continue;
		is_listed[index] = true;
		fputs("<rect", out);
		write_fill(out, swatch->hue, swatch->saturation / 100.0, 0.72);
		x = write_key(flame, x, swatch->name);
	}
	flame->y += LINE_HEIGHT / 2.0 + 0.5;
}

static void write_picture(struct flame_graph *flame)
{
	struct ht_report *report = flame->report;
	const struct ht_profile *profile = report->profile;
	enum ht_cost cost = report->options->cost;
	ht_for_each (box, &flame->boxes) {
		struct ht_costs costs = { 0 };
		costs.of[cost] = box->amount;
		ht_report_check_name(report, box->span, &costs);
	}
	struct ht_text title = { 0 };
	ht_text_printf(&title, "%s%s: %s, %s", profile->is_diff ? "change in " : "",
		       ht_cost_label(profile, cost),
		       ht_format_cost(profile, cost, flame->boxes.items[0].amount).text,
		       report->options->bottom_up ? "from sites to their callers"
						  : "from callers to callees");
	title.bytes[0] += 'A' - 'a';
	flame->y = MARGIN / 2.0;
	write_line(flame, "title", ht_text_string(&title), NULL);
	ht_text_deinit(&title);
	write_line(flame, "command", ht_profile_string(profile, profile->command), NULL);
	write_messages(flame, "showing", &profile->scope);
	write_messages(flame, "warning", &profile->warnings);
	write_legend(flame);
	ht_for_each (box, &flame->boxes)
		write_box(flame, box);
}

static void write_document(struct flame_graph *flame)
{
	/* The header needs the height, so the picture is drawn into memory first. */
	FILE *out = flame->report->out;
	HT_AUTO_FREE char *picture = NULL;
	size_t length;
	flame->report->out = open_memstream(&picture, &length);
	ht_must(flame->report->out);
	write_picture(flame);
	ht_must(!ferror(flame->report->out) && !fclose(flame->report->out));
	flame->report->out = out;
	double height = flame->y + (ht_last(&flame->boxes)->depth + 1.0) * ROW_HEIGHT + MARGIN;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" "
		"viewBox=\"0 0 %d %.0f\" font-family=\"monospace\" font-size=\"12\" "
		"fill=\"#1b2028\">\n"
		"<style>\n"
		".title { font: bold 16px sans-serif }\n"
		".warning { fill: #9a4a00 }\n"
		"g:hover rect { stroke: #1b2028 }\n"
		"</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"%s</svg>\n",
		WIDTH, height, WIDTH, height, picture);
}

static struct ht_error *write_svg(struct ht_report *report)
{
	struct flame_graph flame = { .report = report };
	double percent = MAX(report->options->threshold, NARROWEST_PERCENT);
	/* Lines that are too small alone can add up to a function that is not. */
	struct ht_pruning pruning =
		ht_pruning_by_share(&report->profile->stacks, 1u << report->options->cost,
				    NARROWEST_PERCENT / 10, report->options->cost);
	/* In a diff, even a narrow box is as wide as the changes of all the nodes below it. */
	if (report->profile->is_diff && !report->options->bottom_up)
		pruning.least.of[report->options->cost] = 1;
	ht_report_tree(report, &pruning, &flame.tree);
	ht_palette_init(&flame.palette, report);
	flame.widths = ht_new(int64_t, flame.tree.nodes.count);
	flame.next_in_box = ht_new(uint32_t, flame.tree.nodes.count);
	measure_nodes(&flame);
	while (!lay_out(&flame, percent))
		percent *= 1.5;
	write_document(&flame);

	ht_palette_deinit(&flame.palette);
	ht_tree_deinit(&flame.tree);
	free(flame.widths);
	free(flame.next_in_box);
	free(flame.boxes.items);
	return NULL;
}

const struct ht_format ht_svg_format = {
	.name = "svg",
	.file_names = "*.svg",
	.write = write_svg,
};
