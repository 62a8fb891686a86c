#include "preload/writer/loop.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/format/file_state.h"
#include "preload/writer/attached.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/journal.h"
#include "preload/writer/base/requests.h"
#include "preload/writer/base/shared_memory.h"
#include "preload/writer/finder/finder.h"
#include "preload/writer/module_requests.h"
#include "preload/writer/output/suppressions.h"
#include "preload/writer/scan_requests.h"

enum {
	TICK_NS = 10 * HT_NS_PER_MS,
	FLUSH_NS = 250 * HT_NS_PER_MS,
	/* Short, so that the file is unlocked by the time a script's next command looks at it. */
	EXITING_POLL_NS = HT_NS_PER_MS / 2,
	PREDECESSOR_TIMEOUT_MS = 60000,
	UNREADABLE_TICKS_TO_WARN = 3,
};

struct main_loop {
	struct ht_writer_stages *stages;
	struct ht_control *control;
	const struct ht_traced_process *process;
	const struct ht_destination *destination;
	struct ht_rotation *rotation;
	struct ht_module_requests modules;
	struct ht_finder finder;
	struct ht_scan_server scans;

	uint64_t next_tick_ns;
	uint64_t next_flush_ns;
	bool has_events;	   /* Since the last tick. */
	bool has_ended;		   /* An end record has been written. */
	uint64_t quiet_ticks;	   /* In a row, with no event and the same resident set. */
	uint64_t unreadable_ticks; /* With events, but no figure for the resident set. */

	/* As of the last tick. */
	uint64_t resident_pages;
	uint64_t lost_events;
	uint64_t children;
};

static void write_counters(struct main_loop *loop)
{
	const struct ht_control *control = loop->control;
	struct ht_output *output = &loop->stages->output;
	uint64_t lost_events = control->lost_events, children = control->children;
	if (lost_events != loop->lost_events)
		ht_print_record(output, HT_RECORD_LOST, .lost_events = lost_events);
	if (children != loop->children)
		ht_print_record(output, HT_RECORD_CHILDREN,
				.children = { children, control->start.following });
	loop->lost_events = lost_events;
	loop->children = children;
}

/*
 * If the program's main thread had ended before we attached, our files in /proc are those of
 * another thread. They become unreadable when that thread ends, although the program runs on.
 */
static void warn_if_unreadable(struct main_loop *loop, uint64_t resident_pages)
{
	if (loop->control->start.attached && !resident_pages && loop->has_events &&
	    ++loop->unreadable_ticks == UNREADABLE_TICKS_TO_WARN)
		ht_print_warning(&loop->stages->output,
				 "the resident set could not be read for a part of the run, so "
				 "its peak may be too low; attach again, or trace the program from "
				 "its start");
}

/* is_last: the file is about to end, and the rings are empty. */
static void tick(struct main_loop *loop, uint64_t now_ns, bool is_last)
{
	struct ht_proc_statm counts = ht_traced_process_pages(loop->process);
	uint64_t pages = counts.resident;
	bool has_changed = is_last || loop->has_events || (pages && pages != loop->resident_pages);
	loop->quiet_ticks = has_changed ? 0 : loop->quiet_ticks + 1;
	/*
	 * While nothing changes, only ticks 1, 2, 4, 8 and so on are written. That is enough for a
	 * timeline to show what was live meanwhile, and an idle program's file hardly grows.
	 */
	if (!(loop->quiet_ticks & (loop->quiet_ticks - 1)))
		ht_print_tick(&loop->stages->output, now_ns, pages);
	write_counters(loop);
	warn_if_unreadable(loop, pages);
	ht_audit_report(&loop->stages->dispatcher.audit, &loop->stages->output, now_ns, is_last);
	ht_audit_check_redirection(&loop->stages->dispatcher.audit, loop->control,
				   &loop->stages->output);
	ht_unseen_watch_check(&loop->stages->dispatcher.unseen, counts.resident - counts.shared,
			      is_last);
	loop->resident_pages = pages;
	loop->has_events = false;
	loop->next_tick_ns = now_ns + TICK_NS;
}

static void write_verification(struct ht_output *output, const struct ht_control *control)
{
	uint64_t compared = control->stacks_compared, differing = control->stacks_differing;
	ht_print_record(output, HT_RECORD_VERIFIED, .verified = { compared, differing });
	if (differing)
		ht_print_warning(output,
				 "%" PRIu64 " of %" PRIu64 " stacks differ from libunwind's; "
				 "HEAPTRACE_UNWIND=libunwind records those instead",
				 differing, compared);
}

/* It is called again if more events follow, so that the last record is always an end record. */
static void end_file(struct main_loop *loop)
{
	static const char *const endings[] = { [HT_ENDING_KILLED] = HT_END_KILLED,
					       [HT_ENDING_EXIT] = HT_END_EXIT,
					       [HT_ENDING_EXEC] = HT_END_EXEC,
					       [HT_ENDING_DETACH] = HT_END_DETACH };
	const struct ht_control *control = loop->control;
	struct ht_heap *heap = &loop->stages->heap;
	struct ht_output *output = &loop->stages->output;
	ht_file_state_set(loop->destination->fd, HT_FILE_FINISHING);
	tick(loop, ht_now_ns(), true);
	ht_infos_finish(&heap->infos);
	ht_scan_server_finish(&loop->scans);
	ht_print_late_suppressions(output, control);
	if (control->start.verifying)
		write_verification(output, control);
	ht_output_add_late_names(output);
	ht_print_record(output, HT_RECORD_END,
			.end = ht_slice_of(endings[control->ending % HT_COUNT(endings)]));
	ht_output_submit(output, HT_FLUSH_FRAME);
	ht_output_wait(output);
	ht_journal_count_naming(ht_lookup_usage(ht_output_take_lookup(output)));
	ht_output_return_lookup(output);
	ht_journal_totals(control, ht_heap_current_totals(heap), output->peak_resident_pages,
			  &loop->scans.at_exit);
	/* Whoever waits for this file expects the run's earlier ones to be complete too. */
	if (loop->destination->predecessor_fd >= 0)
		ht_file_state_wait(loop->destination->predecessor_fd, PREDECESSOR_TIMEOUT_MS);
	loop->has_ended = true;
}

static void rotate_if_due(void *context)
{
	struct main_loop *loop = context;
	struct ht_output *output = &loop->stages->output;
	if (loop->has_ended || loop->scans.has_served_exit ||
	    !ht_rotation_is_due(loop->rotation, output))
		return;
	uint64_t pages = ht_traced_process_pages(loop->process).resident;
	ht_print_tick(output, ht_now_ns(), pages);
	ht_rotate(loop->rotation, loop->stages);
	ht_print_tick(output, output->tick_ns, pages);
	loop->lost_events = loop->children = loop->quiet_ticks = 0;
	write_counters(loop);
}

static uint64_t room_in_part(void *context)
{
	const struct main_loop *loop = context;
	return ht_rotation_room(loop->rotation, &loop->stages->output);
}

static void keep_file_current(struct main_loop *loop, uint64_t now_ns)
{
	struct ht_output *output = &loop->stages->output;
	if (loop->has_ended) {
		if (ht_output_has_unflushed(output))
			end_file(loop);
		return;
	}
	if (now_ns >= loop->next_tick_ns) {
		tick(loop, now_ns, false);
		ht_memory_tick(&loop->stages->memory, now_ns, loop->resident_pages);
	}
	if (loop->control->ending !=
	    HT_ENDING_EXIT) /* Then only a backlog is worth another part. */
		rotate_if_due(loop);
	if (now_ns >= loop->next_flush_ns && ht_output_has_unflushed(output)) {
		ht_output_submit(output, HT_FLUSH_READABLE);
		loop->next_flush_ns = now_ns + FLUSH_NS;
	}
}

static void sleep_until_needed(const struct main_loop *loop)
{
	_Atomic uint32_t *doorbell = &loop->control->doorbell;
	int64_t timeout_ns =
		loop->has_ended ? EXITING_POLL_NS : (int64_t)(loop->next_tick_ns - ht_now_ns());
	timeout_ns = MIN(timeout_ns, ht_turns_timeout_ns(&loop->stages->ingest.turns));
	if (timeout_ns > 0 && ht_doorbell_lets_sleep(doorbell))
		ht_futex_wait(doorbell, HT_DOORBELL_ASLEEP, timeout_ns);
}

/* Returns false once the program is gone and its last events have been drained. */
static bool run_pass(struct main_loop *loop)
{
	struct ht_writer_stages *stages = loop->stages;
	struct ht_control *control = loop->control;

	ht_doorbell_silence(&control->doorbell);
	/* These are read before the drain, so that it covers every event that preceded them. */
	uint32_t module_asked = control->change_module.asked;
	uint32_t finish_asked = control->finish.asked;
	uint32_t zoom_asked = control->zoom.request.asked;
	uint64_t now_ns = ht_now_ns();
	bool is_gone = (loop->has_ended || now_ns >= loop->next_tick_ns) &&
		       (ht_traced_process_is_gone(loop->process) ||
			ht_attached_should_stop(control) || control->is_abandoned);

	loop->has_events |= ht_drain_stages(stages, loop->process);
	if (is_gone)
		return false;

	if (control->children)
		ht_output_lend_names(&stages->output);
	ht_module_requests_serve(&loop->modules, stages, control, module_asked);
	ht_finder_serve(&loop->finder, control, &loop->modules.files);
	ht_scan_server_serve(&loop->scans);
	ht_zoom_serve(&stages->zoom, zoom_asked);
	if (finish_asked != control->finish.answered) {
		ht_zoom_finish(&stages->zoom);
		ht_memory_finish(&stages->memory);
		end_file(loop);
		ht_answer_request(&control->finish, finish_asked);
	}
	keep_file_current(loop, now_ns);
	return true;
}

/* The lifeline of a zoom is its first writer's, which can end while the program runs on. */
static void warn_if_zoom_is_cut(const struct main_loop *loop)
{
	struct ht_control *control = loop->control;
	if (!control->zoom.is_under_way || control->is_abandoned || !loop->process->maps ||
	    !ht_traced_process_is_gone(loop->process) || !ht_maps_is_alive(loop->process->maps))
		return;
	control->ending = HT_ENDING_DETACH;
	ht_print_warning(&loop->stages->output,
			 "the recording ends early, because the sampled recording that it zoomed "
			 "in on has ended; attach again");
}

void ht_run_writer(struct ht_writer_stages *stages, struct ht_control *control,
		   const struct ht_traced_process *process, struct ht_rotation *rotation)
{
	const struct ht_destination *destination = rotation->files.destination;
	uint64_t start_ns = ht_now_ns();
	struct main_loop loop = {
		.stages = stages,
		.control = control,
		.process = process,
		.destination = destination,
		.rotation = rotation,
		.modules.files.process = process,
		.scans = ht_scan_server_start(stages, control, process),
		.next_tick_ns = start_ns + TICK_NS,
		.next_flush_ns = start_ns + TICK_NS,
	};
	stages->dispatcher.unseen =
		ht_unseen_watch_start(control, &stages->memory, &stages->heap, &stages->output);
	if (rotation->limit.bytes)
		stages->pipeline.pauses =
			(struct ht_drain_pauses){ room_in_part, rotate_if_due, &loop };
	while (run_pass(&loop))
		sleep_until_needed(&loop);

	ht_scan_server_stop(&loop.scans);
	ht_zoom_stop(&stages->zoom, control->ending);
	/* After a detach the program runs on, and this tells its shim to stop recording. */
	ht_alive_mutex_release(control);
	warn_if_zoom_is_cut(&loop);
	if (control->is_abandoned)
		ht_print_warning(
			&stages->output,
			"the recording ends early, because the writer was stalled and the program "
			"could not wait for it; whatever was live then stays so in reports");
	else if (!loop.has_ended && control->ending == HT_ENDING_DETACH)
		ht_memory_finish(&stages->memory);
	if (!loop.has_ended || ht_output_has_unflushed(&stages->output))
		end_file(&loop);
	ht_file_state_set(destination->fd, HT_FILE_AT_REST);
	ht_lookup_rest(ht_output_take_lookup(&stages->output)); /* It is kept from borrowers. */
}
