#include "analyzer/report/terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "analyzer/profile/names.h"

enum {
	USUAL_WIDTH = 80,
	/* A text always gets this many columns, even if the line then wraps. */
	LEAST_ROOM = 16,
	COLUMN_GAP = 1
};

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

struct ht_style ht_style_of(FILE *stream)
{
	const char *locale = setting("LC_ALL");
	locale = locale ? locale : setting("LC_CTYPE");
	locale = locale ? locale : setting("LANG");
	struct ht_style style = { .unicode = locale && (strcasestr(locale, "utf-8") ||
							strcasestr(locale, "utf8")) };
	if (!isatty(fileno(stream)))
		return style;
	struct winsize size = { 0 };
	ioctl(fileno(stream), TIOCGWINSZ, &size);
	style.width = size.ws_col;
	if (!style.width && setting("COLUMNS"))
		style.width = (uint16_t)strtoul(setting("COLUMNS"), NULL, 10);
	style.width = style.width ? style.width : USUAL_WIDTH;
	const char *terminal = setting("TERM");
	style.colour = !setting("NO_COLOR") && !(terminal && !strcmp(terminal, "dumb"));
	return style;
}

void ht_print(const struct ht_report *report, enum ht_ink ink, const char *format, ...)
{
	static const char *const codes[] = { [HT_INK_HEADING] = "1",
					     [HT_INK_FAINT] = "2",
					     [HT_INK_PLACE] = "36",
					     [HT_INK_WARNING] = "1;33" };
	bool is_inked = report->style.colour && ink != HT_INK_PLAIN;
	if (is_inked)
		fprintf(report->out, "\033[%sm", codes[ink]);
	va_list args;
	va_start(args, format);
	vfprintf(report->out, format, args);
	va_end(args);
	if (is_inked)
		fputs("\033[0m", report->out);
}

/* The width of the character that starts with this byte. East Asian scripts and emoji take 2. */
static size_t byte_columns(char byte)
{
	unsigned char lead = (unsigned char)byte;
	return (lead & 0xc0) == 0x80 ? 0 : lead >= 0xe3 ? 2 : 1;
}

static size_t columns_of(const char *text)
{
	size_t columns = 0;
	for (; *text; text++)
		columns += byte_columns(*text);
	return columns;
}

/* The bytes of as many whole characters as fit. */
static size_t bytes_within(const char *text, size_t columns)
{
	size_t length = 0;
	for (; text[length] && byte_columns(text[length]) <= columns; length++)
		columns -= byte_columns(text[length]);
	return length;
}

static size_t room_at(const struct ht_report *report, size_t column)
{
	size_t width = report->style.width;
	return width ? MAX(width, column + LEAST_ROOM) - column : SIZE_MAX;
}

/* Keeps more of the end, where names and paths are most specific. */
static void print_within(const struct ht_report *report, enum ht_ink ink, const char *text,
			 size_t room)
{
	size_t columns = columns_of(text);
	if (columns <= room) {
		ht_print(report, ink, "%s", text);
		return;
	}
	const char *gap = report->style.unicode ? "…" : "..";
	size_t kept = room - columns_of(gap);
	size_t head = kept / 3;
	const char *tail = text + bytes_within(text, columns - (kept - head));
	while (columns_of(tail) > kept - head || !byte_columns(*tail))
		tail++;
	ht_print(report, ink, "%.*s%s%s", (int)bytes_within(text, head), text, gap, tail);
}

void ht_print_fitted(const struct ht_report *report, enum ht_ink ink, size_t column,
		     const char *text)
{
	print_within(report, ink, text, room_at(report, column));
	fputc('\n', report->out);
}

static const char *last_directories(const char *path, int count)
{
	const char *at = path + strlen(path);
	while (at > path && (at[-1] != '/' || count-- > 0))
		at--;
	return at;
}

static void describe_place(const struct ht_report *report, const struct ht_span *span,
			   int directories, struct ht_text *place)
{
	place->length = 0;
	bool is_whole = report->folding->rules->naming.full_names;
	/* In a library, "src/lib.rs" alone would look like the user's own file. */
	if (directories && ht_starts_with(last_directories(span->file, 1), "src/") &&
	    ht_path_crate(span->file).length)
		directories++;
	/* An offset does not tell the crate, so the path has to. */
	const char *file = span->flags & HT_SPAN_IS_INFERRED && span->flags & HT_SPAN_IS_UNNAMED
				   ? ht_inferred_short_path(span->file)
				   : last_directories(span->file, directories);
	if (*span->file)
		ht_text_printf(place, "%s%s", is_whole ? span->file : file, ht_span_mark(span));
	else if (*span->module && !(span->flags & HT_SPAN_IS_UNNAMED) && directories)
		ht_text_printf(place, "in %s",
			       is_whole ? span->module : ht_base_name(span->module));
	if (*span->file && span->line)
		ht_text_printf(place, ":%" PRIu32, span->line);
}

/* Turns `<a::b::Type as c::Trait>::f` into `<Type as Trait>::f`. */
static void append_without_modules(struct ht_text *out, const char *name)
{
	for (int depth = 0; *name;) {
		size_t word = strcspn(name, "<>:&, ([");
		if (depth > 0 && word && ht_starts_with(name + word, "::")) {
			name += word + strlen("::");
			continue;
		}
		depth += (*name == '<') - (*name == '>');
		ht_text_append(out, name, MAX(word, 1));
		name += MAX(word, 1);
	}
}

/* Parameters, and the modules of a type and its trait, are the first things to go. */
static void print_name(const struct ht_report *report, enum ht_ink ink, const char *name,
		       size_t room)
{
	struct ht_slice qualified = ht_name_qualified(name);
	struct ht_text bare = { 0 };
	if (columns_of(name) > room && *name == '<')
		append_without_modules(&bare, name);
	else if (columns_of(name) > room && qualified.length + strlen("(..)") < strlen(name))
		ht_text_printf(&bare, "%.*s(%s)", (int)qualified.length, qualified.bytes,
			       report->style.unicode ? "…" : "..");
	print_within(report, ink, bare.length ? ht_text_string(&bare) : name, room);
	ht_text_deinit(&bare);
}

void ht_print_span(const struct ht_report *report, enum ht_ink ink, size_t column, uint32_t span)
{
	const struct ht_span *shown = ht_span_at(report->folding, span);
	size_t room =
		report->folding->rules->naming.full_names ? SIZE_MAX : room_at(report, column);
	struct ht_text place = { 0 };
	describe_place(report, shown, 1, &place);
	if (columns_of(shown->name) + 2 + columns_of(ht_text_string(&place)) > room)
		describe_place(report, shown, 0, &place);
	size_t place_room = place.length ? columns_of(ht_text_string(&place)) + 2 : 0;
	size_t beside_name = room - MIN(room, columns_of(shown->name));
	if (beside_name < place_room)
		place_room = MIN(place_room, MAX(beside_name, room / 2));
	print_name(report, shown->kind == HT_SPAN_FRAME ? ink : HT_INK_FAINT, shown->name,
		   room - place_room);
	if (place_room) {
		fputs("  ", report->out);
		print_within(report, HT_INK_PLACE, ht_text_string(&place), place_room - 2);
	}
	fputc('\n', report->out);
	ht_text_deinit(&place);
}

void ht_append_span(const struct ht_report *report, uint32_t span, struct ht_text *out)
{
	const struct ht_span *shown = ht_span_at(report->folding, span);
	struct ht_slice name = ht_name_qualified(shown->name);
	struct ht_text place = { 0 };
	describe_place(report, shown, 0, &place);
	ht_text_append(out, name.bytes, name.length);
	if (place.length)
		ht_text_printf(out, " (%s)", ht_text_string(&place));
	ht_text_deinit(&place);
}

static void print_neighbour(const struct ht_report *report, const char *word,
			    const struct ht_span_share *share, int64_t whole, bool is_bytes,
			    size_t column)
{
	/* When others have a part too, say how much this one has. */
	char lead[sizeof(struct ht_figure) + 16];
	struct ht_figure part = report->profile->is_diff
					? ht_format_amount(report->profile, share->amount, is_bytes)
					: ht_format_share(MIN(share->amount, whole), whole);
	snprintf(lead, sizeof(lead), "%s %s ", share->has_rivals ? part.text : "", word);
	size_t width = MAX(column + strlen("99% from "), strlen(lead));
	ht_print(report, HT_INK_FAINT, "%*s", (int)width, lead);
	ht_print_span(report, HT_INK_PLAIN, width, share->span);
}

void ht_print_context(const struct ht_report *report, const struct ht_site_context *context,
		      int64_t amount, bool is_bytes, size_t column)
{
	if (context->via.span)
		print_neighbour(report, "via", &context->via, amount, is_bytes, column);
	for (int i = 0; i < HT_SITE_CALLERS && context->callers[i].span; i++) {
		const struct ht_span_share *caller = &context->callers[i];
		print_neighbour(report, "from", caller, amount, is_bytes, column);
	}
}

void ht_print_message(const struct ht_report *report, enum ht_ink ink, const char *label,
		      const char *text)
{
	ht_print(report, ink, "%s:", label);
	size_t indent = strlen(label) + 2;
	size_t room = room_at(report, indent);
	for (int margin = 1; *text; margin = (int)indent) {
		size_t length = bytes_within(text, room);
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
		length = space && space > text ? (size_t)(space - text) : length;
		fprintf(report->out, "%*s%.*s\n", margin, "", (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

void ht_print_guide(const struct ht_report *report, bool starts_branch, bool continues)
{
	static const char *const pieces[2][2][2] = { { { "  ", "| " }, { "`-", "|-" } },
						     { { "  ", "│ " }, { "└ ", "├ " } } };
	ht_print(report, HT_INK_FAINT, "%s",
		 pieces[report->style.unicode][starts_branch][continues]);
}

static const char *column_heading(const struct ht_report *report, enum ht_cost cost)
{
	if (cost == HT_COST_TEMPORARY_BYTES)
		return "temp bytes";
	return ht_cost_label(report->profile, cost);
}

struct ht_columns ht_print_column_headings(const struct ht_report *report, const char *title)
{
	const struct ht_profile *profile = report->profile;
	struct ht_costs largest =
		ht_pruning_by_share(&profile->stacks, ~0u, 100, HT_COST_PEAK).least;
	enum ht_cost hidden = report->options->cost == HT_COST_TEMPORARY_BYTES
				      ? HT_COST_TEMPORARY
				      : HT_COST_TEMPORARY_BYTES;
	struct ht_columns columns = { .total_width = 1 };
	for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++) {
		if (cost == hidden ||
		    (cost == HT_COST_UNREACHABLE && cost != report->options->cost))
			continue;
		const int64_t widest_bytes = 1000;
		struct ht_figure widest = ht_format_cost(
			profile, cost,
			ht_cost_infos[cost].is_bytes ? widest_bytes : largest.of[cost]);
		columns.widths[cost] =
			(int)MAX(strlen(widest.text), strlen(column_heading(report, cost)));
		columns.total_width += (size_t)columns.widths[cost] + COLUMN_GAP;
		ht_print(report, HT_INK_HEADING, "%*s ", columns.widths[cost],
			 column_heading(report, cost));
	}
	fputc(' ', report->out);
	ht_print_fitted(report, HT_INK_HEADING, columns.total_width, title);
	return columns;
}

void ht_print_costs(const struct ht_report *report, enum ht_ink ink,
		    const struct ht_columns *columns, const struct ht_costs *costs)
{
	for (enum ht_cost cost = 0; cost < HT_COST_COUNT; cost++)
		if (columns->widths[cost])
			ht_print(report, costs->of[cost] ? ink : HT_INK_FAINT, "%*s ",
				 columns->widths[cost],
				 costs->of[cost]
					 ? ht_format_cost(report->profile, cost, costs->of[cost])
						   .text
					 : "0");
	fputc(' ', report->out);
}
