#include "preload/writer/scan_requests.h"

#include <malloc.h>
#include <sys/param.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/halting.h"
#include "preload/writer/scan/snapshot.h"

enum {
	PATIENCE_MS = 3000,
	DEFAULT_PATIENCE_MS = 300, /* For a scan that nobody has asked for. */
	EXIT_HOLD_MS = 250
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
	hints.break_count = MIN(hints.break_count, HT_MAX_BREAK_PIECES);
	hints.known_allocator_count = MIN(hints.known_allocator_count, HT_MAX_KNOWN_ALLOCATORS);
	struct ht_snapshot_request request = {
		{ &stages->memory, &stages->heap, &hints, threads, count, -1 }, caller, is_limited
	};
	struct ht_error *error = ht_heap_snapshot_read(snapshot, &request);
	if (error)
		return error;
	if ((caller && !server->control->scan.caller.tid) ||
	    ht_traced_process_is_gone(server->stopper.process))
		return ht_error_create("the program has ended or run on during the scan");
	/* A caller has its signals blocked until it is answered, and the others would take them. */
	if (!caller)
		ht_release_threads(&server->stopper);
	/* So that the lookup knows every module. */
	ht_output_submit(&stages->output, HT_FLUSH_NONE);
	bool had_memory =
		ht_heap_snapshot_analyze(snapshot, ht_output_take_lookup(&stages->output));
	ht_output_return_lookup(&stages->output);
	return had_memory ? NULL : &ht_no_memory;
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
	uint64_t asked_ns = ht_now_ns();
	ht_output_submit(output, HT_FLUSH_NONE);
	ht_output_wait(output);
	uint64_t ready_ns = ht_now_ns();
	uint64_t start_ns = caller && cause == HT_SCAN_ON_REQUEST ? asked_ns : ready_ns;

	struct ht_heap_snapshot snapshot = { 0 };
	uint64_t patience_ms = is_limited ? DEFAULT_PATIENCE_MS : PATIENCE_MS;
	error = ht_halt_program(&server->stopper, server->stages, caller ? caller->tid : 0,
				ready_ns + patience_ms * HT_NS_PER_MS);
	uint64_t halted_ns = ht_now_ns();
	if (!error)
		error = take_snapshot(server, caller, is_limited, &snapshot);
	if (!error) {
		ht_print_tick(output, cause == HT_SCAN_AT_EXIT ? asked_ns : halted_ns, 0);
		struct ht_block_sum lost = snapshot.findings.all_unreachable;
		*result = (struct ht_scan_result){ true,
						   (ht_now_ns() - start_ns) / 1000,
						   ht_output_time_ms(output),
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
	if (!caller)
		ht_release_threads(&server->stopper);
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
	}
	return result;
}

static void answer(struct ht_scan_server *server, struct ht_scan_request *shared, uint32_t asked,
		   const struct ht_scan_result *result)
{
	shared->result = *result;
	ht_answer_request(&shared->request, asked);
	ht_release_threads(&server->stopper);
	if (!server->has_served_exit)
		malloc_trim(0);
}

static const struct ht_scan_result too_late = { .obstacle = "it is exiting" };

static void serve_shim(struct ht_scan_server *server)
{
	struct ht_scan_request *shared = &server->control->scan.from_shim;
	uint32_t asked = shared->request.asked;
	if (asked == shared->request.answered)
		return;
	ht_drain_stages(server->stages, server->stopper.process);
	struct ht_scan_caller caller;
	ht_copy_shared(&caller, &server->control->scan.caller, sizeof(caller));
	struct ht_scan_result result = too_late;
	if (!server->has_served_exit && caller.is_exiting) {
		server->has_served_exit = server->stopper.holds_interrupted = true;
		ht_residency_begin_last(&server->stages->memory.residency); /* Beside the scan. */
		uint64_t start_ns = ht_now_ns();
		result = server->at_exit = scan_and_record(server, &caller, HT_SCAN_AT_EXIT);
		server->stages->output.skipped_ns = ht_now_ns() - start_ns;
	} else if (!server->has_served_exit) {
		result = scan_and_record(server, &caller, HT_SCAN_ON_REQUEST);
	}
	answer(server, shared, asked, &result);
}

static void serve_launcher(struct ht_scan_server *server)
{
	struct ht_scan_request *shared = &server->control->scan.from_launcher;
	uint32_t asked = shared->request.asked;
	if (asked == shared->request.answered)
		return;
	bool is_exiting = server->has_served_exit || server->control->ending == HT_ENDING_EXIT;
	struct ht_scan_result result =
		is_exiting ? too_late : scan_and_record(server, NULL, HT_SCAN_ON_REQUEST);
	answer(server, shared, asked, &result);
}

void ht_scan_server_serve(struct ht_scan_server *server)
{
	/* The exit may be waiting for a lock that one of the held threads has. */
	if (server->control->finish.answered && !server->hold_ends_ns)
		server->hold_ends_ns = ht_now_ns() + (uint64_t)EXIT_HOLD_MS * HT_NS_PER_MS;
	if (server->hold_ends_ns && ht_now_ns() > server->hold_ends_ns)
		server->stopper.holds_interrupted = false;
	ht_release_threads(&server->stopper);
	serve_shim(server);
	serve_launcher(server);
}

void ht_scan_server_stop(struct ht_scan_server *server)
{
	server->stopper.holds_interrupted = false;
	ht_release_threads(&server->stopper);
}

void ht_scan_server_finish(struct ht_scan_server *server)
{
	static const char *const endings[] = {
		[HT_ENDING_KILLED] = ("the program ended without calling exit, as by a signal; "
				      "heaptrace --scan PID scans it while it runs"),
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
