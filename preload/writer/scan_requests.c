#include "preload/writer/scan_requests.h"

#include <malloc.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/scan/snapshot.h"

enum {
	PATIENCE_MS = 3000,
	DEFAULT_PATIENCE_MS = 300, /* For a scan that nobody has asked for. */
	RUN_ON_NS = 30000,
	/* A thread may be waiting for a lock that a stopped one holds, so at times all run on. */
	ROUNDS_TO_RELEASE_ALL = 16
};

struct ht_scan_server ht_scan_server_start(struct ht_writer_stages *stages,
					   struct ht_control *control,
					   const struct ht_traced_process *process)
{
	return (struct ht_scan_server){ stages, control,
					.stopper = { process, control, .pid = stages->start.pid } };
}

/* A block that we do not know may hold the only pointer to one that we do. */
static const char *find_obstacle(const struct ht_scan_server *server)
{
	const struct ht_start *start = &server->stages->start;
	const struct ht_control *control = server->control;
	const struct ht_heap_audit *audit = &server->stages->dispatcher.audit;
	if (start->leaks == HT_LEAKS_NEVER)
		return "scans were turned off, by --leaks=no or " HT_LEAKS_VARIABLE "=0";
	if (start->sample_bytes)
		return "the allocations were sampled, so most blocks are unknown; record without "
		       "--sample";
	if (start->attached)
		return "the blocks from before the attach are unknown; trace the program from its "
		       "start";
	if (start->is_forked)
		return "the blocks that this process has inherited by fork are unknown; run the "
		       "program in the foreground or in one process";
	if (control->heap_is_partial)
		return "pauses or HEAPTRACE_ALLOCATORS=libc have left blocks out; record all of "
		       "them";
	if (control->scan.hints.has_untraced_allocator || control->redirection.has_unknown_calls)
		return "some of the program's allocations cannot be traced; see the warning";
	if (control->lost_events)
		return "some events could not be recorded";
	if (audit->missed_blocks || audit->has_refused)
		return "some blocks were not recorded correctly; see the warning";
	if (audit->has_unknown_release)
		return "the program has released blocks that heaptrace did not see it allocate, so "
		       "others may be unknown too";
	if (!server->stages->memory.mappings.is_followed || !control->scan.hints.private_heap.end)
		return "the program's mappings were not recorded; do not set HEAPTRACE_PAGES=0";
	return NULL;
}

static void drain(struct ht_scan_server *server)
{
	struct ht_writer_stages *stages = server->stages;
	ht_memory_before_drain(&stages->memory);
	ht_ingest_drain(&stages->ingest);
	ht_memory_after_drain(&stages->memory);
	ht_turns_review(&stages->ingest.turns, server->stopper.process, ht_now_ns());
}

/* Within realloc, a block's contents may be at an address that we have not been told yet. */
static bool may_be_moving_block(const struct ht_scan_server *server,
				const struct ht_stopped_thread *thread)
{
	struct ht_writer_stages *stages = server->stages;
	for (size_t i = 0; i < stages->heap.resizes.count; i++) {
		const struct ht_running_thread *resizer = ht_threads_find(
			&stages->memory.threads, stages->heap.resizes.items[i].thread);
		if (!resizer || resizer->identity.tid == (uint32_t)thread->tid)
			return true;
	}
	const struct ht_start *start = &stages->start;
	bool is_in_shim = thread->instruction_pointer - start->shim_start <
			  start->shim_end - start->shim_start;
	return server->control->scan.hints.reports_moves_early &&
	       (!thread->is_in_system_call || is_in_shim);
}

/* Returns whether there were any. */
static bool release_moving_threads(struct ht_scan_server *server)
{
	struct ht_thread_stopper *stopper = &server->stopper;
	size_t count = stopper->stopped.count;
	for (size_t i = count; i--;)
		if (may_be_moving_block(server, &stopper->stopped.items[i]))
			ht_release_thread(stopper, i);
	return stopper->stopped.count != count;
}

static struct ht_error *halt_program(struct ht_scan_server *server, int32_t caller,
				     uint64_t deadline_ns)
{
	for (unsigned round = 1;; round++) {
		bool must_retry = false;
		struct ht_error *error =
			ht_stop_threads(&server->stopper, caller, deadline_ns, &must_retry);
		drain(server);
		if (!error) {
			must_retry = release_moving_threads(server);
			if (!must_retry && !server->stages->heap.resizes.count)
				return NULL;
			error = ht_error_create(server->control->scan.hints.reports_moves_early
							? "with jemalloc's hooks, a scan needs the "
							  "other threads to be idle"
							: "a thread has stayed inside realloc");
		} else if (must_retry) {
			ht_release_threads(&server->stopper);
		}
		if (!must_retry || ht_now_ns() > deadline_ns)
			return error;
		ht_error_destroy(error);
		if (round % ROUNDS_TO_RELEASE_ALL == 0)
			ht_release_threads(&server->stopper);
		nanosleep(&(struct timespec){ 0, RUN_ON_NS }, NULL);
	}
}

static struct ht_error *take_snapshot(struct ht_scan_server *server,
				      const struct ht_scan_caller *caller, bool is_limited,
				      struct ht_heap_snapshot *snapshot)
{
	struct ht_writer_stages *stages = server->stages;
	const char *obstacle = find_obstacle(server); /* The last events may have brought one. */
	if (obstacle)
		return ht_error_create("%s", obstacle);
	size_t count = server->stopper.stopped.count;
	HT_AUTO_FREE struct ht_stopped_thread *threads = calloc(count + 1, sizeof(*threads));
	if (!threads)
		return &ht_no_memory;
	if (count)
		memcpy(threads, server->stopper.stopped.items, count * sizeof(*threads));
	if (caller)
		threads[count++] =
			(struct ht_stopped_thread){ .tid = caller->tid,
						    .stack_pointer = caller->stack_pointer,
						    .thread_pointer = caller->thread_pointer };
	if (!count)
		return ht_error_create("the program has ended");

	struct ht_scan_hints hints;
	ht_copy_shared(&hints, &server->control->scan.hints, sizeof(hints));
	ht_output_submit(&stages->output,
			 HT_FLUSH_NONE); /* So that the lookup knows every module. */
	struct ht_snapshot_request request = { { &stages->memory, &stages->heap, &hints, threads,
						 count },
					       caller,
					       is_limited,
					       ht_output_lookup(&stages->output) };
	struct ht_error *error = ht_heap_snapshot_take(snapshot, &request);
	if (!error && ((caller && !server->control->scan.caller.tid) ||
		       ht_traced_process_is_gone(server->stopper.process)))
		error = ht_error_create("the program has ended or run on during the scan");
	return error;
}

static struct ht_error *scan(struct ht_scan_server *server, const struct ht_scan_caller *caller,
			     enum ht_scan_cause cause, struct ht_scan_result *result)
{
	struct ht_output *output = &server->stages->output;
	const char *obstacle = find_obstacle(server);
	bool is_limited = cause == HT_SCAN_AT_EXIT && server->stages->start.leaks == HT_LEAKS_AUTO;
	struct ht_error *error = obstacle     ? ht_error_create("%s", obstacle)
				 : is_limited ? ht_check_heap_size(&server->stages->heap)
					      : NULL;
	if (error)
		return error;
	/* Only a thread that has asked need stand still for the names that are yet to be found. */
	uint64_t start_ns = ht_now_ns();
	ht_output_submit(output, HT_FLUSH_NONE);
	ht_output_wait(output);
	uint64_t ready_ns = ht_now_ns();
	if (!caller || cause == HT_SCAN_AT_EXIT)
		start_ns = ready_ns;

	struct ht_heap_snapshot snapshot = { 0 };
	uint64_t patience_ms = is_limited ? DEFAULT_PATIENCE_MS : PATIENCE_MS;
	error = halt_program(server, caller ? caller->tid : 0,
			     ready_ns + patience_ms * HT_NS_PER_MS);
	uint64_t halted_ns = ht_now_ns();
	if (!error)
		error = take_snapshot(server, caller, is_limited, &snapshot);
	ht_release_threads(&server->stopper);
	if (!error) {
		ht_print_tick(output, halted_ns, 0);
		struct ht_block_sum lost = snapshot.findings.all_unreachable;
		*result = (struct ht_scan_result){ true,
						   (ht_now_ns() - start_ns) / 1000,
						   (output->tick_ns - output->start_ns) /
							   HT_NS_PER_MS,
						   lost.bytes,
						   lost.blocks,
						   "" };
		ht_print_record(output, HT_RECORD_SCAN,
				.scan = { cause, result->pause_us, snapshot.nodes.counted });
		ht_scan_findings_print(&snapshot.findings, &snapshot.regions.roots, output);
		ht_print_record(output, .type = HT_RECORD_SCAN_END);
	}
	ht_heap_snapshot_deinit(&snapshot);
	return error;
}

static void print_refusal(struct ht_scan_server *server, enum ht_scan_cause cause,
			  const char *reason)
{
	ht_print_record(&server->stages->output, HT_RECORD_UNSCANNED,
			.unscanned = { cause, ht_slice_of(reason) });
}

static struct ht_scan_result scan_and_record(struct ht_scan_server *server,
					     const struct ht_scan_caller *caller,
					     enum ht_scan_cause cause)
{
	struct ht_scan_result result = { 0 };
	struct ht_error *error = scan(server, caller, cause, &result);
	if (error) {
		snprintf(result.obstacle, sizeof(result.obstacle), "%s",
			 error == &ht_no_memory ? "the writer ran out of memory for it"
						: error->message);
		print_refusal(server, cause, result.obstacle);
	}
	ht_error_destroy(error);
	if (cause == HT_SCAN_ON_REQUEST) {
		/* Whoever has asked may open the recording next. */
		ht_output_submit(&server->stages->output, HT_FLUSH_READABLE);
		ht_output_wait(&server->stages->output);
		malloc_trim(0);
	}
	return result;
}

static void serve_shim(struct ht_scan_server *server)
{
	struct ht_scan_request *shared = &server->control->scan.from_shim;
	uint32_t asked = shared->request.asked;
	if (asked == shared->request.answered)
		return;
	drain(server);
	struct ht_scan_caller caller;
	ht_copy_shared(&caller, &server->control->scan.caller, sizeof(caller));
	if (!caller.is_exiting)
		shared->result = scan_and_record(server, &caller, HT_SCAN_ON_REQUEST);
	else if (!server->has_served_exit)
		server->at_exit = scan_and_record(server, &caller, HT_SCAN_AT_EXIT);
	server->has_served_exit |= caller.is_exiting;
	ht_answer_request(&shared->request, asked);
}

static void serve_launcher(struct ht_scan_server *server)
{
	struct ht_scan_request *shared = &server->control->scan.from_launcher;
	uint32_t asked = shared->request.asked;
	if (asked == shared->request.answered)
		return;
	if (server->has_served_exit || server->control->ending == HT_ENDING_EXIT)
		shared->result = (struct ht_scan_result){ .obstacle = "it is exiting" };
	else
		shared->result = scan_and_record(server, NULL, HT_SCAN_ON_REQUEST);
	ht_answer_request(&shared->request, asked);
}

void ht_scan_server_serve(struct ht_scan_server *server)
{
	ht_release_threads(&server->stopper);
	serve_shim(server);
	serve_launcher(server);
}

void ht_scan_server_finish(struct ht_scan_server *server)
{
	static const char *const endings[] = {
		[HT_ENDING_KILLED] = "the program did not exit, but was killed or crashed; "
				     "heaptrace --scan PID scans it while it runs",
		[HT_ENDING_EXIT] = "the program ended without heaptrace's exit handler",
		[HT_ENDING_EXEC] = "the program did not exit, but called exec",
		[HT_ENDING_DETACH] = "the recording ended before the program did",
	};
	const char *obstacle = find_obstacle(server);
	if (!server->has_served_exit)
		print_refusal(server, HT_SCAN_AT_EXIT,
			      obstacle ? obstacle
				       : endings[server->control->ending % HT_COUNT(endings)]);
	server->has_served_exit = true;
}
