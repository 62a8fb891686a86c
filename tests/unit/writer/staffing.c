/* How many threads the writer has, and what they do. */
#include "preload/writer/base/staffing.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/writer/base/limits.h"
#include "preload/writer/heap/live_blocks.h"
#include "tests/lib/unit.h"

START_TEST(every_thread_has_one_role_and_more_threads_need_no_fewer_shards)
{
	unsigned matchers = 0;
	for (unsigned threads = 1; threads <= HT_MAX_WRITER_THREADS; threads++) {
		struct ht_roles roles = ht_roles_for(threads);
		ck_assert_uint_eq(1 + roles.decoders + roles.resolvers + roles.matchers +
					  roles.packers,
				  threads);
		ck_assert_int_eq(roles.decoders > 0, threads > 1);
		ck_assert(roles.packers || !roles.matchers);
		ck_assert(roles.matchers >= matchers && roles.matchers <= HT_MAX_SHARDS);
		matchers = roles.matchers;
		ck_assert_uint_eq(matchers & (matchers - 1), 0);
	}
}
END_TEST

/* A second of drains that take this share of each millisecond. */
static unsigned threads_after(struct ht_staffing *staffing, uint64_t percent)
{
	static uint64_t now_ns;
	for (int i = 0; i < 1000; i++) {
		now_ns += 1000000;
		ht_staffing_note_drain(staffing, now_ns, now_ns + percent * 10000);
	}
	return staffing->threads;
}

START_TEST(the_threads_follow_the_load_up_to_half_of_the_cores)
{
	static const unsigned cores[] = { 1, 2, 3, 4, 12, 32, 128 },
			      most[] = { 1, 1, 1, 2, 6, 16, 16 };
	for (size_t i = 0; i < HT_COUNT(cores); i++) {
		struct ht_staffing staffing = ht_staffing_start(
			i % 2 ? "0" : NULL, ht_affordable_threads((struct ht_shared_limits){
						    cores[i], UINT64_MAX, UINT64_MAX }));
		ck_assert_uint_eq(threads_after(&staffing, 50), 1);
		ck_assert_uint_eq(threads_after(&staffing, 95), most[i]);
		ck_assert_uint_eq(threads_after(&staffing, 50), most[i]);
		ck_assert_uint_eq(threads_after(&staffing, 5), 1);
	}
}
END_TEST

START_TEST(a_fixed_number_stays)
{
	struct ht_staffing staffing = ht_staffing_start(" 8 ", 2);
	ck_assert_uint_eq(threads_after(&staffing, 1), 8);
	ck_assert_uint_eq(threads_after(&staffing, 99), 8);
}
END_TEST

START_TEST(tight_limits_leave_the_writer_few_threads)
{
	ck_assert_uint_eq(ht_affordable_threads((struct ht_shared_limits){ 64, 100, UINT64_MAX }),
			  1);
	ck_assert_uint_eq(ht_affordable_threads((struct ht_shared_limits){ 64, 512, UINT64_MAX }),
			  8);
	ck_assert_uint_eq(ht_affordable_threads((struct ht_shared_limits){ 64, 512, 1 << 30 }), 4);
}
END_TEST

static struct ht_shared_limits limits_in(const char *root)
{
	struct ht_shared_limits limits = { 64, 1000, 0 };
	ht_apply_cgroup_limits(&limits, "self", root);
	return limits;
}

static void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");
	ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(the_smallest_quota_on_the_way_up_counts)
{
	static const char *const made[] = { "a/b/cpu.max", "a/cpu.max", "a/pids.max", "cpu.max",
					    "a/b",	   "a",		"self" };
	char root[] = "/tmp/heaptrace-cgroup-XXXXXX";
	ck_assert(mkdtemp(root) && chdir(root) == 0 && mkdir("a", 0700) == 0 &&
		  mkdir("a/b", 0700) == 0);
	ck_assert_uint_eq(limits_in(root).cores, 64);
	write_file("self", "1:cpu:/other\n0::/a/b\n");
	write_file("a/b/cpu.max", "max 100000\n");
	ck_assert_uint_eq(limits_in(root).cores, 64);
	write_file("cpu.max", "800000 100000\n");
	ck_assert_uint_eq(limits_in(root).cores, 8);
	write_file("a/cpu.max", "250000 100000\n");
	ck_assert_uint_eq(limits_in(root).cores, 3);
	ck_assert_uint_eq(limits_in(root).tasks, 1000);
	write_file("a/pids.max", "200\n");
	ck_assert_uint_eq(limits_in(root).tasks, 200);
	for (size_t i = 0; i < HT_COUNT(made); i++)
		ck_assert_int_eq(remove(made[i]), 0);
	ck_assert_int_eq(remove(root), 0);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { every_thread_has_one_role_and_more_threads_need_no_fewer_shards,
				 the_threads_follow_the_load_up_to_half_of_the_cores,
				 a_fixed_number_stays,
				 tight_limits_leave_the_writer_few_threads,
				 the_smallest_quota_on_the_way_up_counts,
				 NULL };
	return run_unit_tests("staffing", tests);
}
