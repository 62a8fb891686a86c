/* The view of calls by size. */
#include "analyzer/report/views/histogram.h"

#include <sys/param.h>

enum {
	FIGURE_WIDTH = 10,
	BAR_WIDTH = 24
};

void ht_print_histogram(struct ht_report *report, const char *heading,
			const struct ht_histogram *histogram, int64_t all_calls)
{
	const struct ht_profile *profile = report->profile;
	int64_t tallest = 1;
	for (const struct ht_bucket *bucket = histogram->buckets;
	     bucket < histogram->buckets + histogram->count; bucket++)
		tallest = MAX(tallest, llabs(bucket->calls));
	ht_print(report, HT_INK_HEADING, "%15s %13s %4s %*s\n", heading, "calls", "", FIGURE_WIDTH,
		 "allocated");
	for (const struct ht_bucket *bucket = histogram->buckets;
	     bucket < histogram->buckets + histogram->count; bucket++) {
		ht_print(report, HT_INK_PLAIN, "%15s %13s %4s %*s",
			 ht_format_count(bucket->max_size).text,
			 ht_format_amount(profile, bucket->calls, false).text,
			 ht_format_share(bucket->calls, profile->is_diff ? 0 : all_calls).text,
			 FIGURE_WIDTH, ht_format_amount(profile, bucket->bytes, true).text);
		int length =
			(int)((double)llabs(bucket->calls) * BAR_WIDTH / (double)tallest + 0.5);
		for (int i = 0; i < length; i++)
			ht_print(report, HT_INK_PLACE, "%s%s", i ? "" : "  ",
				 report->style.unicode ? "█" : "#");
		fputc('\n', report->out);
	}
}

void ht_write_histogram(struct ht_json *json, const struct ht_histogram *histogram)
{
	ht_json_open(json, "histogram", '[');
	for (const struct ht_bucket *bucket = histogram->buckets;
	     bucket < histogram->buckets + histogram->count; bucket++) {
		ht_json_open(json, NULL, '{');
		ht_json_integer(json, "max_size", bucket->max_size);
		ht_json_integer(json, "allocations", bucket->calls);
		ht_json_integer(json, "allocated_bytes", bucket->bytes);
		ht_json_close(json, '}');
	}
	ht_json_close(json, ']');
}

static void print_histogram(struct ht_report *report)
{
	struct ht_histogram histogram = ht_histogram_of(report->profile);
	ht_print_histogram(report, "bytes, up to", &histogram,
			   report->profile->totals.costs.of[HT_COST_ALLOCATIONS]);
}

static void write_histogram(struct ht_json *json, struct ht_report *report)
{
	struct ht_histogram histogram = ht_histogram_of(report->profile);
	ht_write_histogram(json, &histogram);
}

const struct ht_view ht_histogram_view = {
	.flag = "histogram",
	.help = "calls by size",
	.print = print_histogram,
	.write_json = write_histogram,
	.is_always_in_json = true,
};
