/* heaptrace-writer: started by the shim, with every signal blocked, in a session of its own. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "preload/writer/attached.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/journal.h"
#include "preload/writer/base/program_rights.h"
#include "preload/writer/base/pulse.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/loop.h"
#include "preload/writer/output/header.h"

enum {
	EXIT_USAGE = 2
};

/* Tells whoever started us how that went. If it has died meanwhile, the loop will see that. */
static void report_start(int ready_fd, int errnum)
{
	ssize_t sent __attribute__((unused)) = write(ready_fd, &errnum, sizeof(errnum));
	close(ready_fd);
}

/*
 * Moves our descriptors to the lowest numbers and closes the rest: they are the program's. Returns
 * false if the limit leaves no room. We can do without /proc, but without the lifeline we would
 * never end.
 */
static bool keep_only(int fds[static HT_FD_COUNT])
{
	const int end = HT_WRITER_FIRST_FD + HT_FD_COUNT;
	int copies[HT_FD_COUNT];
	for (int i = 0; i < HT_FD_COUNT; i++) {
		copies[i] = fds[i] < 0 ? -1 : fcntl(fds[i], F_DUPFD, end);
		if (copies[i] < 0 && fds[i] >= 0 && i != HT_FD_PROC)
			return false;
	}
	for (int fd = 0; fd < end; fd++)
		close(fd);
	for (int fd = 0; fd < HT_WRITER_FIRST_FD; fd++)
		if (open("/dev/null", O_RDWR) < 0)
			open("/", O_RDONLY);
	for (int i = 0; i < HT_FD_COUNT; i++)
		fds[i] = dup2(copies[i], HT_WRITER_FIRST_FD + i);

	if (close_range(end, ~0u, 0) != 0)
		for (long fd = end; fd < sysconf(_SC_OPEN_MAX); fd++)
			close((int)fd);
	return true;
}

/* The limits that we inherit were meant for the program. */
static void lift_soft_limits(void)
{
	static const int resources[] = { RLIMIT_NOFILE, RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA };
	for (size_t i = 0; i < HT_COUNT(resources); i++) {
		struct rlimit limit;
		if (getrlimit(resources[i], &limit) == 0) {
			limit.rlim_cur = limit.rlim_max;
			setrlimit(resources[i], &limit);
		}
	}
}

static void begin_file(struct ht_writer_stages *stages, struct ht_control *control,
		       const struct ht_traced_process *process, struct ht_rotation *rotation)
{
	struct ht_destination *destination = rotation->files.destination;
	/* The file is named from private copies, which the program cannot change under us. */
	static char run[sizeof(control->run)];
	ht_copy_shared(run, control->run, sizeof(run) - 1);
	ht_attached_confine_name(&stages->start);

	struct ht_output *output = &stages->output;
	const char *raw = getenv("HEAPTRACE_RAW");
	struct ht_output_settings settings = { raw && *raw && strcmp(raw, "0") != 0,
					       rotation->part != 0, process, stages->start.pid,
					       &control->doorbell };
	ht_output_start_thread(output, &settings);
	ht_pulse_start();

	ht_discard_on_failure(destination->temporary);
	ht_pulse_count_write();
	ht_check(ht_destination_open(destination, &stages->start, run));
	ht_pulse_count_write();
	ht_rotation_check_destination(rotation);
	if (rotation->part)
		stages->heap.last_number = stages->heap.no_number = UINT32_MAX;
	output->start_ns = output->tick_ns = ht_now_ns();
	ht_write_header(output, destination, rotation->part);
	ht_check(ht_destination_claim(destination, ht_attached_is_on() ? NULL : control));
	ht_journal_begin(destination->start, destination->path, rotation->part != 0);
}

/* Forks have the shim at the same address, and other processes of the run hardly do. */
static void start_naming(struct ht_writer_stages *stages, uint64_t run_id)
{
	const struct ht_start *start = &stages->start;
	if (start->following)
		ht_output_share_names(&stages->output, ht_hash_word(run_id ^ start->shim_start),
				      start->is_forked);
	if (start->is_forked)
		return;
	ht_output_start_naming(&stages->output);
	ht_output_lend_names(&stages->output);
}

int main(int argc, char **argv)
{
	static struct ht_writer_stages stages;
	static struct ht_traced_process process;
	static struct ht_destination destination;
	static struct ht_rotation rotation;

	if (argc == HT_FD_COUNT + 2 && strcmp(argv[--argc], HT_WRITER_ATTACHED_FLAG) == 0)
		ht_attached_init();
	int fds[HT_FD_COUNT];
	for (int i = 0; i < HT_FD_COUNT; i++)
		fds[i] = argc == HT_FD_COUNT + 1 ? (int)strtol(argv[i + 1], NULL, 10) : -1;
	if (fds[HT_FD_SHARED] < 0 || fcntl(fds[HT_FD_SHARED], F_GET_SEALS) < 0) {
		fputs("heaptrace-writer is started by libheaptrace.so; see heaptrace(1)\n", stderr);
		return EXIT_USAGE;
	}
	lift_soft_limits();
	if (!keep_only(fds)) {
		report_start(fds[HT_FD_READY], EMFILE);
		return EXIT_FAILURE;
	}
	/* An arena for each thread would reserve 64 MiB under the program's ulimit -v. */
	mallopt(M_ARENA_MAX, 1);
	ht_keep_tables_from_children();

	struct ht_control *control = mmap(NULL, HT_CONTROL_BYTES, PROT_READ | PROT_WRITE,
					  MAP_SHARED, fds[HT_FD_SHARED], 0);
	if (control == MAP_FAILED || control->version != HT_PROTOCOL_VERSION)
		return EXIT_FAILURE;
	ht_failure_init(control);
	ht_pulse_init(control);
	ht_alive_mutex_lock(control);
	ht_traced_process_init(&process, fds[HT_FD_LIFELINE], fds[HT_FD_PROC]);
	ht_writer_stages_init(&stages, control, fds[HT_FD_SHARED], &process);
	ht_rotation_init(&rotation, &destination);
	begin_file(&stages, control, &process, &rotation);
	ht_memory_start(&stages.memory, stages.start.attached);
	if (stages.start.is_forked)
		ht_schedule_postpone(&stages.memory.residency.schedule, ht_now_ns(),
				     ht_traced_process_pages(&process).resident * getpagesize());
	/* In a sticky directory only its owner can rename the first part. */
	ht_attached_drop_privileges(fds[HT_FD_PROC], rotation.part ? destination.fd : -1);
	ht_rotation_check_destination(&rotation); /* Again, with the rights that we now have. */
	ht_program_rights_init(&process);

	report_start(fds[HT_FD_READY], 0);
	/* No thread may allocate during this fork: a sanitizer's malloc would stay locked. */
	ht_pulse_wait_for_start();
	start_naming(&stages, destination.run_id);
	ht_run_writer(&stages, control, &process, &rotation);
	_exit(EXIT_SUCCESS);
}
