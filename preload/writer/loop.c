#include "preload/writer/loop.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/format/file_state.h"
#include "preload/writer/attached.h"
#include "preload/writer/clock.h"
#include "preload/writer/drain.h"
#include "preload/writer/events.h"
#include "preload/writer/futex.h"
#include "preload/writer/journal.h"
#include "preload/writer/pages/memory.h"
#include "preload/writer/patching.h"
#include "preload/writer/unseen.h"

enum {
	TICK_NS = 10 * HT_NS_PER_MS,
	FLUSH_NS = 250 * HT_NS_PER_MS,
	/* So that the file is at rest by the time a script's next command looks at it. */
	EXITING_POLL_NS = HT_NS_PER_MS / 2,
	PREDECESSOR_PATIENCE_MS = 60000,
	BLIND_TICKS = 3,
};

struct loop {
	struct ht_writer *writer;
	const struct ht_destination *destination;
	uint64_t next_tick_ns;
	uint64_t next_flush_ns;
	bool has_events;      /* Since the last tick. */
	bool has_ended;	      /* An #end has been written. */
	uint64_t quiet_ticks; /* In a row, with no change. */
	uint64_t blind_ticks; /* With events, but no resident set. */
	uint64_t resident_pages;
	uint64_t lost_events;
	uint64_t children;
	struct ht_unseen_watch unseen;
};

static void answer(struct ht_request *request, uint32_t asked)
{
	atomic_store(&request->answered, asked);
	ht_futex_wake(&request->answered);
}

static void change_module(struct ht_writer *writer)
{
	struct ht_module_change change = writer->control->module;
	change.name[sizeof(change.name) - 1] = '\0';
	if (ht_sites_forget_range(&writer->sites, change.start, change.end))
		for (size_t i = 0; i < writer->sources.count; i++)
			writer->sources.items[i]->path.resolved = 0;
	ht_memory_change_module(writer, &change);
	if (!change.loaded) {
		ht_output_remove_module(&writer->output, change.start);
		return;
	}
	char path[PATH_MAX];
	struct ht_module_info info = {
		.path = path,
		.fd = ht_traced_process_open_module(&writer->process, &change, path),
		.bias = change.bias,
		.start = change.start,
		.end = change.end,
		.build_id = change.build_id,
		.build_id_size = change.build_id_size <= HT_MAX_BUILD_ID ? change.build_id_size : 0,
	};
	ht_output_add_module(&writer->output, &info);
}

static void judge_patch(struct ht_writer *writer)
{
	struct ht_patch_request *patch = &writer->control->patch;
	uint32_t asked = patch->request.asked;
	if (asked == patch->request.answered)
		return;
	patch->is_allowed = ht_may_patch(writer, patch->address, patch->size);
	answer(&patch->request, asked);
}

static void write_counters(struct loop *loop)
{
	const struct ht_control *control = loop->writer->control;
	struct ht_output *output = &loop->writer->output;
	uint64_t lost_events = control->lost_events, children = control->children;
	if (lost_events != loop->lost_events)
		ht_output_line(output, "#lost %" PRIx64, lost_events);
	if (children != loop->children)
		ht_output_line(output, "#children %" PRIx64 " %d", children,
			       control->start.following);
	loop->lost_events = lost_events;
	loop->children = children;
}

/* If the main thread had ended, our files in /proc are another's, and end with it. */
static void check_sight(struct loop *loop, uint64_t resident_pages)
{
	if (loop->writer->control->start.attached && !resident_pages && loop->has_events &&
	    ++loop->blind_ticks == BLIND_TICKS)
		ht_output_line(
			&loop->writer->output,
			"#warning the resident set could not be read for a part of the run, so "
			"its peak may be too low; attach again, or trace the program from its "
			"start");
}

static void tick(struct loop *loop, uint64_t now_ns, bool is_required)
{
	struct ht_page_counts counts = ht_traced_process_pages(&loop->writer->process);
	uint64_t pages = counts.resident;
	bool has_changed =
		is_required || loop->has_events || (pages && pages != loop->resident_pages);
	loop->quiet_ticks = has_changed ? 0 : loop->quiet_ticks + 1;
	/* A few ticks in a quiet spell, ever further apart, let a timeline show what was live in
	 * it. */
	if (!(loop->quiet_ticks & (loop->quiet_ticks - 1)))
		ht_write_tick(loop->writer, now_ns, pages);
	write_counters(loop);
	check_sight(loop, pages);
	ht_unseen_watch_check(&loop->unseen, loop->writer, counts.anonymous, is_required);
	loop->resident_pages = pages;
	loop->has_events = false;
	loop->next_tick_ns = now_ns + TICK_NS;
}

static void write_verdict(struct ht_writer *writer)
{
	uint64_t compared = writer->control->stacks_compared;
	uint64_t differing = writer->control->stacks_differing;
	ht_output_line(&writer->output, "#verified %" PRIx64 " %" PRIx64, compared, differing);
	if (differing)
		ht_output_line(&writer->output,
			       "#warning %" PRIu64 " of %" PRIu64
			       " stacks differ from libunwind's; "
			       "HEAPTRACE_UNWIND=libunwind records those instead",
			       differing, compared);
}

static void end_file(struct loop *loop)
{
	static const char *const endings[] = { "killed", "exit", "exec", "detach" };
	struct ht_writer *writer = loop->writer;
	ht_file_state_set(loop->destination->fd, HT_FILE_FINISHING);
	tick(loop, ht_now_ns(), true);
	ht_sites_finish(&writer->sites);
	if (writer->control->start.verifying)
		write_verdict(writer);
	ht_output_line(&writer->output, "#end %s",
		       endings[writer->control->ending % HT_COUNT(endings)]);
	ht_output_submit(&writer->output, HT_FLUSH_FRAME);
	ht_output_wait(&writer->output);
	ht_journal_totals(writer->control, ht_writer_totals(writer));
	/* Whoever waits for this file expects the run's earlier ones to be complete too. */
	if (loop->destination->predecessor_fd >= 0)
		ht_file_state_settle(loop->destination->predecessor_fd, PREDECESSOR_PATIENCE_MS);
	loop->has_ended = true;
}

static void keep_file_fresh(struct loop *loop, uint64_t now_ns)
{
	struct ht_output *output = &loop->writer->output;
	if (loop->has_ended) {
		if (ht_output_has_news(output))
			end_file(loop);
		return;
	}
	if (now_ns >= loop->next_tick_ns) {
		tick(loop, now_ns, false);
		ht_memory_tick(loop->writer, now_ns, loop->resident_pages);
	}
	if (now_ns >= loop->next_flush_ns && ht_output_has_news(output)) {
		ht_output_submit(output, HT_FLUSH_READABLE);
		loop->next_flush_ns = now_ns + FLUSH_NS;
	}
}

static void sleep_until_needed(const struct loop *loop)
{
	_Atomic uint32_t *doorbell = &loop->writer->control->doorbell;
	int64_t timeout_ns =
		loop->has_ended ? EXITING_POLL_NS : (int64_t)(loop->next_tick_ns - ht_now_ns());
	timeout_ns = MIN(timeout_ns, ht_turns_patience_ns(&loop->writer->turns));
	uint32_t quiet = HT_DOORBELL_QUIET;
	if (timeout_ns > 0 && atomic_compare_exchange_strong(doorbell, &quiet, HT_DOORBELL_ASLEEP))
		ht_futex_wait(doorbell, HT_DOORBELL_ASLEEP, timeout_ns);
}

void ht_run_writer(struct ht_writer *writer, const struct ht_destination *destination)
{
	struct ht_control *control = writer->control;
	struct loop loop = { .writer = writer,
			     .destination = destination,
			     .unseen = ht_unseen_watch_start(writer),
			     .next_tick_ns = writer->start_ns + TICK_NS,
			     .next_flush_ns = writer->start_ns + TICK_NS };
	for (;;) {
		/* All of these come before the drain, which then covers whatever preceded them. */
		atomic_store(&control->doorbell, HT_DOORBELL_QUIET);
		uint32_t module_asked = control->change_module.asked;
		uint32_t finish_asked = control->finish.asked;
		uint64_t now_ns = ht_now_ns();
		bool is_gone = (loop.has_ended || now_ns >= loop.next_tick_ns) &&
			       (ht_traced_process_is_gone(&writer->process) ||
				ht_attached_is_dismissed(control));
		ht_memory_before_drain(writer);
		loop.has_events |= ht_drain(writer);
		ht_memory_after_drain(writer);
		ht_turns_review(&writer->turns, &writer->process, now_ns);

		if (is_gone)
			break;
		if (module_asked != control->change_module.answered) {
			change_module(writer);
			answer(&control->change_module, module_asked);
		}
		judge_patch(writer);
		if (finish_asked != control->finish.answered) {
			ht_memory_finish(writer);
			end_file(&loop);
			answer(&control->finish, finish_asked);
		}
		keep_file_fresh(&loop, now_ns);
		sleep_until_needed(&loop);
	}
	pthread_mutex_unlock(&control->writer_alive); /* The program may be running on. */
	if (!loop.has_ended || ht_output_has_news(&writer->output))
		end_file(&loop);
	ht_file_state_set(destination->fd, HT_FILE_AT_REST);
}
