/* The parsers of /proc files, on written samples and on the kernel's own files. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/proc/maps.h"
#include "common/proc/stat.h"
#include "common/proc/status.h"
#include "tests/lib/unit.h"

/* Returns the path of a file in memory that holds text. It is valid until the next call. */
static const char *file_of(const char *text)
{
	static char path[32];
	int fd = memfd_create("sample", 0);
	ck_assert_int_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

START_TEST(smaps_fields_and_names)
{
	FILE *file = ht_proc_open(
		AT_FDCWD,
		file_of("1000-3000 r-xp 00002000 fe:01 4294967299     /a b/lib (1).so (deleted)\n"
			"Size:                  8 kB\n"
			"Rss:                   4 kB\n"
			"3000-4000 rw-p 00000000 00:00 0 \n"
			"Rss:                   0 kB\n"
			"3000-6000 rw-p 00000000 00:00 0 \n"
			"Rss:                  12 kB\n"
			"7000-8000 rw-p\n"
			"7ffc0000a000-7ffc0000f000 ---s 00000000 00:00 0    [stack]\n"
			"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]\n"
			"Rss:                   4 kB\n"));
	struct ht_maps maps = { 0 };
	ck_assert_int_eq(ht_maps_read(&maps, file), 0);
	ck_assert_uint_eq(maps.entries.count, 3);
	const struct ht_maps_entry *entries = maps.entries.items;
	ck_assert_str_eq(ht_maps_name(&maps, &entries[0]), "/a b/lib (1).so (deleted)");
	ck_assert_uint_eq(entries[0].inode, 4294967299);
	ck_assert_uint_eq(entries[0].resident, 4096);
	ck_assert_uint_eq(entries[0].protection, PROT_READ | PROT_EXEC);
	ck_assert_str_eq(ht_maps_name(&maps, &entries[1]), "");
	ck_assert_uint_eq(entries[1].protection, PROT_READ | PROT_WRITE);
	ck_assert_str_eq(ht_maps_name(&maps, &entries[2]), "[stack]");
	ck_assert_uint_eq(entries[2].start, 0x7ffc0000a000);
	ck_assert_uint_eq(entries[1].resident + entries[2].resident, 0);

	ck_assert_ptr_null(ht_maps_find(&maps, 0xfff));
	ck_assert_ptr_eq(ht_maps_find(&maps, 0x2fff), &entries[0]);
	ck_assert_ptr_eq(ht_maps_find(&maps, 0x3000), &entries[1]);
	ck_assert_ptr_null(ht_maps_find(&maps, 0x4000));
	ck_assert_ptr_null(ht_maps_find(&maps, 0x7ffc0000f000));

	ck_assert_int_eq(ht_maps_read_until(&maps, file, 0x3000), 0);
	ck_assert_uint_eq(maps.entries.count, 2);
	ht_maps_deinit(&maps);
	fclose(file);
}
END_TEST

START_TEST(an_open_maps_file_shows_changes)
{
	size_t size = (size_t)getpagesize();
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *file = ht_proc_open(AT_FDCWD, "/proc/self/maps");
	struct ht_maps maps = { 0 };
	for (int round = 0; round < 4; round++) {
		int protection = round % 2 ? PROT_READ : PROT_NONE;
		ck_assert_int_eq(mprotect(page, size, protection), 0);
		ck_assert_int_eq(ht_maps_read_until(&maps, file, (uintptr_t)page), 0);
		ck_assert_int_eq(ht_maps_find(&maps, (uintptr_t)page)->protection, protection);
	}
	ht_maps_deinit(&maps);
	fclose(file);
}
END_TEST

START_TEST(a_process_that_ends)
{
	pid_t child = fork();
	if (child == 0) {
		alarm(60);
		pause();
		_exit(0);
	}
	ck_assert_int_gt(child, 0);
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", child);
	int directory = open(path, O_RDONLY | O_DIRECTORY);
	int statm = openat(directory, "statm", O_RDONLY);
	FILE *file = ht_proc_open(directory, "smaps");
	struct ht_maps maps = { 0 };
	ck_assert_int_eq(ht_maps_read(&maps, file), 0);
	ck_assert_uint_gt(ht_proc_statm_read(statm).data, 0);
	struct ht_proc_status status = ht_proc_status_read(directory, "status");
	ck_assert(status.is_read && status.has_memory && status.process == child);

	siginfo_t info;
	kill(child, SIGKILL);
	waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT);
	ck_assert_int_eq(ht_maps_read(&maps, file), ESRCH);
	ck_assert_int_eq(ht_proc_stat_state(directory, "stat"), 'Z');
	status = ht_proc_status_read(directory, "status");
	ck_assert(status.state == 'Z' && !status.has_memory);

	waitpid(child, NULL, 0);
	ck_assert_int_eq(ht_maps_read(&maps, file), ESRCH);
	ck_assert_int_eq(ht_maps_read(&maps, ht_proc_open(directory, "maps")), ESRCH);
	ck_assert_int_eq(ht_proc_stat_state(directory, "stat"), 'X');
	ck_assert_uint_eq(ht_proc_statm_read(statm).data, 0);
	status = ht_proc_status_read(directory, "status");
	ck_assert(!status.is_read && status.state == 'X' && status.seccomp_mode == -1);
	ck_assert(!ht_proc_status_groups(directory, "status", &(struct ht_group_ids){ 0 }));
	ht_maps_deinit(&maps);
	fclose(file);
}
END_TEST

START_TEST(a_name_cannot_pass_for_a_field)
{
	static const char *const names[] = { "a) Z (b) Z ", "\nState:\tZ", "fifteen bytes )" };
	for (size_t i = 0; i < HT_COUNT(names); i++) {
		ck_assert_int_eq(prctl(PR_SET_NAME, names[i]), 0);
		ck_assert_int_eq(ht_proc_stat_state(AT_FDCWD, "/proc/self/stat"), 'R');
		ck_assert_int_eq(ht_proc_status_read(AT_FDCWD, "/proc/self/status").state, 'R');
		char name[16], cut[4];
		ck_assert(ht_proc_read_value(AT_FDCWD, "/proc/self/comm", name, sizeof(name)));
		ck_assert_str_eq(name, names[i]);
		ck_assert(ht_proc_read_value(AT_FDCWD, "/proc/self/comm", cut, sizeof(cut)));
		ck_assert(strlen(cut) == 3 && strncmp(cut, names[i], 3) == 0);
	}
}
END_TEST

START_TEST(status_with_many_groups)
{
	enum {
		GROUPS = 65536
	};
	struct ht_text text = { 0 };
	ht_text_printf(&text, "Name:\tx\nState:\tS (sleeping)\nTgid:\t12\nTracerPid:\t34\n"
			      "Uid:\t4000000000\t0\t0\t0\nGroups:\t");
	for (unsigned i = 0; i < GROUPS; i++)
		ht_text_printf(&text, "%u ", 4000000000u + i);
	ht_text_printf(&text, "\nNStgid:\t12\nVmSize:\t    9000 kB\nVmHWM:\t 5000000 kB\n"
			      "CapEff:\t000001ff00080000\nSeccomp:\t2\nSeccomp_filters:\t3\n"
			      "x86_Thread_features:\tshstk wrss\n");
	const char *path = file_of(text.bytes);
	ht_text_deinit(&text);

	struct ht_proc_status status = ht_proc_status_read(AT_FDCWD, path);
	ck_assert(status.state == 'S' && status.process == 12 && status.tracer == 34);
	ck_assert_uint_eq(status.real_user, 4000000000u);
	ck_assert_uint_eq(status.peak_resident_bytes, 5120000000);
	ck_assert_uint_eq(status.effective_capabilities, 0x1ff00080000);
	ck_assert(status.seccomp_mode == 2 && status.seccomp_filters == 3);
	ck_assert(status.has_memory && status.has_shadow_stack);

	struct ht_group_ids groups = { 0 };
	ck_assert(ht_proc_status_groups(AT_FDCWD, path, &groups));
	ck_assert(ht_proc_status_groups(AT_FDCWD, file_of("Name:\tx\nGroups:\t \nNStgid:\t1\n"),
					&groups));
	ck_assert_uint_eq(groups.count, GROUPS);
	ck_assert_uint_eq(groups.items[GROUPS - 1], 4000000000u + GROUPS - 1);
	free(groups.items);
}
END_TEST

START_TEST(statm_fields)
{
	HT_AUTO_CLOSE int fd = open(file_of("900 50 20 7 0 300 0\n"), O_RDONLY);
	for (int round = 0; round < 2; round++) {
		struct ht_proc_statm pages = ht_proc_statm_read(fd);
		ck_assert(pages.resident == 50 && pages.shared == 20 && pages.data == 300);
	}
}
END_TEST

int main(void)
{
	return run_unit_tests(
		"proc_files",
		(const TTest *[]){ smaps_fields_and_names, an_open_maps_file_shows_changes,
				   a_process_that_ends, a_name_cannot_pass_for_a_field,
				   status_with_many_groups, statm_fields, NULL });
}
