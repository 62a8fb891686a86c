/*
 * Folding, views and formats must leave the profile as it was. `const` protects only the struct
 * itself, so this also compares the bytes of the arrays that it points to.
 */
#include <glob.h>

#include "analyzer/cli/formats.h"
#include "analyzer/replay/load.h"
#include "analyzer/report/export/heaptrack.h"
#include "analyzer/report/views/table.h"
#include "tests/lib/unit.h"

#define append_array(text, array) \
	ht_for_each (item, array) \
	ht_text_append(text, (const char *)item, sizeof(*item))

static struct ht_text bytes_of(const struct ht_profile *profile)
{
	struct ht_text bytes = { 0 };
	ht_text_append(&bytes, (const char *)profile, sizeof(*profile));
	ht_for_each (string, &profile->table.strings.entries)
		ht_text_append(&bytes, string->bytes, string->length);
	append_array(&bytes, &profile->table.frames);
	append_array(&bytes, &profile->table.ips);
	append_array(&bytes, &profile->table.traces);
	append_array(&bytes, &profile->stacks);
	append_array(&bytes, &profile->stacks.losses);
	append_array(&bytes, &profile->scans.attempts);
	append_array(&bytes, &profile->scans.holdings.holders);
	append_array(&bytes, &profile->scans.holdings.held);
	append_array(&bytes, &profile->threads);
	append_array(&bytes, &profile->sizes);
	append_array(&bytes, &profile->habits);
	append_array(&bytes, &profile->processes);
	append_array(&bytes, &profile->suppressions);
	append_array(&bytes, &profile->memory.areas);
	append_array(&bytes, &profile->timeline.points);
	append_array(&bytes, &profile->timeline.marks);
	append_array(&bytes, &profile->timeline.moments);
	ht_for_each (moment, &profile->timeline.moments)
		append_array(&bytes, &moment->changes);
	ck_assert(!bytes.failed);
	return bytes;
}

static void write_every_format(const struct ht_profile *profile, bool is_bottom_up)
{
	struct ht_folding_rules rules = { 0 };
	ht_push(&rules.crates.collapsed, ht_copy_string("std"));
	ht_push(&rules.crates.collapsed, ht_copy_string("absent"));
	struct ht_report_options options = { .tree = true,
					     .bottom_up = is_bottom_up,
					     .by = is_bottom_up ? HT_BY_THREAD : HT_BY_CRATE,
					     .list_suppressions = HT_YES,
					     .site = "*",
					     .threshold = -1 };
	for (enum ht_view_id id = 0; id < HT_VIEW_COUNT; id++)
		options.view_flags[id] =
			!ht_views[id]->needs_reading || profile->memory.has_reading;

	struct ht_string_pool strings = { .recorded = &profile->table.strings };
	struct ht_folding folding;
	ht_folding_init(&folding, profile, &strings, &rules);
	struct ht_report report;
	ht_report_init(&report, &folding, &options, "a recording");
	report.out = fopen("/dev/null", "we");
	ck_assert_ptr_nonnull(report.out);
	for (const struct ht_format *const *format = ht_formats; *format; format++)
		if ((*format)->write)
			ck_assert_ptr_null((*format)->write(&report));
	ck_assert_ptr_null(ht_heaptrack_backtraces.write(&report));
	ck_assert_ptr_null(ht_heaptrack_sizes.write(&report));
	fclose(report.out);
	ht_report_deinit(&report);
	ht_folding_deinit(&folding);
	ht_pool_deinit(&strings);
	ht_patterns_deinit(&rules.crates.collapsed);
}

static void check_recording(const char *path)
{
	struct ht_profile profile;
	ck_assert_ptr_null(
		ht_profile_load_file(path, &(struct ht_query){ .moments = 16 }, &profile));
	struct ht_text before = bytes_of(&profile);
	write_every_format(&profile, false);
	write_every_format(&profile, true);
	struct ht_text after = bytes_of(&profile);
	ck_assert_msg(before.length == after.length &&
			      !memcmp(before.bytes, after.bytes, before.length),
		      "the profile of %s changed", path);
	ht_text_deinit(&before);
	ht_text_deinit(&after);
	ht_profile_deinit(&profile);
}

START_TEST(reports_leave_the_profile_as_it_was)
{
	struct ht_text pattern = { 0 };
	const char *source = getenv("srcdir");
	ht_text_printf(&pattern, "%s/tests/analyzer/seeds/*.txt", source ? source : ".");
	glob_t seeds;
	ck_assert_int_eq(glob(ht_text_string(&pattern), 0, NULL, &seeds), 0);
	for (size_t i = 0; i < seeds.gl_pathc; i++)
		check_recording(seeds.gl_pathv[i]);
	globfree(&seeds);
	ht_text_deinit(&pattern);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { reports_leave_the_profile_as_it_was, NULL };
	return run_unit_tests("unchanged profile", tests);
}
