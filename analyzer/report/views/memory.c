/* The view of all memory, reserved and resident, at one residency reading. */
#include "analyzer/report/views/view.h"
#include "analyzer/views/memory_table.h"

enum {
	FIGURE_WIDTH = 10,
	FIGURES_WIDTH = 3 * (FIGURE_WIDTH + 1) + 1,
	PARTS_SHOWN = 5,
	PARTS_IN_JSON = 10
};

static void print_footprint(struct ht_report *report, enum ht_ink ink,
			    struct ht_footprint footprint, bool is_estimate)
{
	const int64_t figures[] = { footprint.reserved, footprint.accessible, footprint.resident };
	for (size_t i = 0; i < HT_COUNT(figures); i++)
		ht_print(report, ink, "%*s ", FIGURE_WIDTH,
			 !figures[i]   ? "0"
			 : is_estimate ? ht_format_amount(report->profile, figures[i], true).text
				       : ht_format_bytes(figures[i]).text);
	fputc(' ', report->out);
}

static void print_memory(struct ht_report *report)
{
	const struct ht_memory *memory = &report->profile->memory;
	struct ht_memory_table table;
	ht_memory_table_init(&table, report->folding,
			     report->options->top ? report->options->top : PARTS_SHOWN);
	ht_print(report, HT_INK_HEADING, "Memory at %s: %s\n",
		 ht_format_time(memory->reading.ms).text,
		 memory->is_at_time ? "the sample nearest to the time asked for"
				    : "the peak of the resident set");
	ht_print(report, HT_INK_HEADING, "%*s %*s %*s\n", FIGURE_WIDTH, "reserved", FIGURE_WIDTH,
		 "accessible", FIGURE_WIDTH, "resident");
	ht_for_each (row, &table.rows) {
		enum ht_ink ink = row->is_part ? HT_INK_FAINT : HT_INK_PLAIN;
		size_t column = FIGURES_WIDTH + (row->is_part ? 2 : 0);
		print_footprint(report, ink, row->footprint, row->is_estimate);
		fputs(row->is_part ? "  " : "", report->out);
		if (row->span)
			ht_print_span(report, ink, column, row->span);
		else
			ht_print_fitted(report, ink, column, row->label);
	}
	print_footprint(report, HT_INK_HEADING, table.total, false);
	ht_print_fitted(report, HT_INK_HEADING, FIGURES_WIDTH, "total, as the kernel counts");
	if (table.findings.count)
		fputc('\n', report->out);
	ht_for_each (finding, &table.findings)
		ht_print_message(report, HT_INK_HEADING, "finding", *finding);
	ht_memory_table_deinit(&table);
}

static void write_footprint(struct ht_json *json, struct ht_footprint footprint)
{
	ht_json_integer(json, "reserved_bytes", footprint.reserved);
	ht_json_integer(json, "accessible_bytes", footprint.accessible);
	ht_json_integer(json, "resident_bytes", footprint.resident);
}

static void write_memory_row(struct ht_json *json, struct ht_report *report,
			     const struct ht_memory_row *row)
{
	ht_json_string(json, "kind", row->key);
	if (row->span)
		ht_json_span(json, report, row->span);
	else
		ht_json_string(json, "name", row->label);
	write_footprint(json, row->footprint);
	if (row->is_estimate)
		ht_json_bool(json, "estimated", true);
}

static void write_memory(struct ht_json *json, struct ht_report *report)
{
	struct ht_memory_table table;
	ht_memory_table_init(&table, report->folding,
			     report->options->top ? report->options->top : PARTS_IN_JSON);
	ht_json_open(json, "memory", '{');
	ht_json_integer(json, "ms", report->profile->memory.reading.ms);
	write_footprint(json, table.total);
	ht_json_open(json, "rows", '[');
	for (size_t i = 0; i < table.rows.count;) {
		ht_json_open(json, NULL, '{');
		write_memory_row(json, report, &table.rows.items[i++]);
		ht_json_open(json, "parts", '[');
		for (; i < table.rows.count && table.rows.items[i].is_part; i++) {
			ht_json_open(json, NULL, '{');
			write_memory_row(json, report, &table.rows.items[i]);
			ht_json_close(json, '}');
		}
		ht_json_close(json, ']');
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
	ht_json_messages(json, "findings", &table.findings);
	ht_json_close(json, '}');
	ht_memory_table_deinit(&table);
}

const struct ht_view ht_memory_view = {
	.flag = "memory",
	.help = "all memory, reserved and resident, at peak RSS",
	.print = print_memory,
	.write_json = write_memory,
	.needs_reading = true,
	.needs_one_recording = "--memory explains one process; name only one recording",
};
