#include "preload/launcher/attach/attach.h"

#include <signal.h>
#include <time.h>

#include "preload/launcher/attach/shim_request.h"
#include "preload/launcher/attach/thread_search.h"
#include "preload/launcher/base/clock.h"
#include "preload/launcher/base/recordings.h"
#include "preload/launcher/base/say.h"
#include "preload/launcher/base/summary.h"
#include "preload/launcher/base/viewer.h"

enum {
	SEARCH_MS = 10000,
	SHORT_SEARCH_MS = 500,
	LONGEST_WAIT_MS = 3600000
};

struct attachment {
	const struct ht_attach_options *options;
	struct ht_target target;
	struct ht_writer_process writer;
	struct ht_recordings recordings;
	struct ht_viewer viewer;
	bool sampling_goes_on;
	sigset_t signals; /* Blocked, and taken with sigtimedwait. */
};

/* Any of these ends the recording in good order, except a SIGHUP that nohup has us ignore. */
static void block_signals(sigset_t *signals)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD };
	struct sigaction hangup;
	sigaction(SIGHUP, NULL, &hangup);
	sigemptyset(signals);
	for (size_t i = 0; i < HT_COUNT(numbers); i++)
		if (numbers[i] != SIGHUP || hangup.sa_handler != SIG_IGN)
			sigaddset(signals, numbers[i]);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, signals, NULL);
}

static void announce(struct attachment *attachment)
{
	ht_error_destroy(ht_recordings_read(&attachment->recordings));
	if (attachment->options->quiet || !attachment->recordings.all.count)
		return;
	const struct ht_journal_entry *begin = &attachment->recordings.all.items[0].latest;
	ht_say(attachment->writer.is_zoom
		       ? "zoomed in on %d (%s), recording every call to %s; Ctrl-C ends that"
		       : "attached to %d (%s), recording to %s; Ctrl-C detaches",
	       attachment->target.pid, begin->program, begin->text);
}

static void wait_for_end(struct attachment *attachment)
{
	uint64_t duration_ms = attachment->options->duration_ms;
	uint64_t deadline_ms = duration_ms ? ht_now_ms() + duration_ms : UINT64_MAX;
	for (uint64_t now_ms; (now_ms = ht_now_ms()) < deadline_ms;) {
		if (ht_writer_process_has_ended(&attachment->writer) ||
		    ht_viewer_has_ended(&attachment->viewer))
			return;
		uint64_t left_ms = deadline_ms - now_ms;
		left_ms = left_ms < LONGEST_WAIT_MS ? left_ms : LONGEST_WAIT_MS;
		struct timespec timeout = { (time_t)(left_ms / 1000),
					    (long)(left_ms % 1000) * 1000000 };
		int number = sigtimedwait(&attachment->signals, NULL, &timeout);
		if (number > 0 && number != SIGCHLD)
			return;
	}
}

static void detach(struct attachment *attachment)
{
	struct ht_error *error =
		ht_request_stop(&attachment->target, SHORT_SEARCH_MS, &attachment->writer);
	/* If no thread is at a safe point soon, end the recording on time and search on. */
	if (error) {
		ht_error_destroy(error);
		ht_writer_process_terminate(&attachment->writer);
		/* A zoom has no hooks to remove, and the shim notices its end. */
		error = attachment->writer.is_zoom ? NULL
						   : ht_request_stop(&attachment->target, SEARCH_MS,
								     &attachment->writer);
	}
	if (error && ht_target_is_alive(&attachment->target))
		ht_say("tracing has stopped, but idle hooks stay in %d: %s", attachment->target.pid,
		       error->message);
	ht_error_destroy(error);
}

static struct ht_error *summarize(struct attachment *attachment)
{
	struct ht_recordings *recordings = &attachment->recordings;
	ht_writer_process_wait(&attachment->writer);
	struct ht_error *error = ht_recordings_collect(recordings);
	if (error)
		return error;
	const struct ht_recording *recording = recordings->all.items;
	if (!attachment->options->quiet && recordings->all.count && recording->latest.ended_by_exec)
		ht_say("process %d has called exec, which ends the recording; attach again to "
		       "trace "
		       "the new program",
		       attachment->target.pid);
	else if (!attachment->options->quiet)
		ht_say(!ht_target_is_alive(&attachment->target)
			       ? "process %d has ended; the figures cover the attached period"
		       : attachment->sampling_goes_on
			       ? "sampling of %d goes on; the figures cover the zoomed period"
			       : "detached from %d; the figures cover the attached period",
		       attachment->target.pid);
	ht_summary_print(recordings, attachment->options->quiet);
	if (!recordings->all.count || recording->failure || !ht_recording_has_totals(recording))
		return ht_error_create("the recording of %d is not complete",
				       attachment->target.pid);
	return NULL;
}

static struct ht_error *cannot_attach(pid_t pid, struct ht_error *cause)
{
	struct ht_error *error = ht_error_create("cannot attach to %d: %s", pid, cause->message);
	ht_error_destroy(cause);
	return error;
}

static struct ht_error *trace_target(struct attachment *attachment)
{
	block_signals(&attachment->signals);
	struct ht_error *error =
		ht_request_start(&attachment->target, SEARCH_MS, &attachment->writer);
	if (error) {
		ht_writer_process_terminate(&attachment->writer);
		ht_writer_process_wait(&attachment->writer);
		return cannot_attach(attachment->target.pid, error);
	}
	HT_AUTO_CLOSE int memory = ht_target_open_memory(&attachment->target);
	announce(attachment);
	if (attachment->options->is_live)
		error = ht_viewer_start(&attachment->viewer, &attachment->recordings, false);
	if (!error)
		wait_for_end(attachment);
	ht_viewer_stop(&attachment->viewer);
	/* A zoom that has ended by itself is no sign that sampling goes on. */
	attachment->sampling_goes_on = attachment->writer.is_zoom && attachment->writer.pid;
	/* After exec the hooks are gone, and the new program must be left alone. */
	if (!ht_target_memory_is_gone(memory))
		detach(attachment);
	return error ? error : summarize(attachment);
}

struct ht_error *ht_attach(const struct ht_attach_options *options, int *status)
{
	struct attachment attachment = { .options = options };
	struct ht_error *error = ht_target_init(&attachment.target, options->pid);
	if (error)
		return cannot_attach(options->pid, error);
	error = ht_recordings_init(&attachment.recordings, true);
	if (!error) {
		error = trace_target(&attachment);
		*status = error ? 0 : ht_checks_run(options->checks, &attachment.recordings);
		ht_recordings_deinit(&attachment.recordings);
	}
	ht_target_deinit(&attachment.target);
	return error;
}
