#include "preload/shim/transport/waiting.h"

#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/base/signals.h"
#include "preload/shim/transport/channel.h"

enum {
	/* How long a stall lasts before each of these happens. */
	WATCH_SIGNALS_MS = 2 * HT_BEAT_MS,
	GIVE_UP_MS = 1000,
	EXPLAIN_MS = 3000,
	/* For one wait, if the writer is not stalled. */
	EXPLAIN_BUSY_MS = 10000,
	/* Of the time between two looks. We may have been stopped ourselves, or not waiting. */
	MOST_COUNTED_MS = 5 * HT_SLEEP_MS
};

/* All waiting threads share this. A race between them only shifts a deadline a little. */
static struct {
	_Atomic uint32_t progress; /* Changes all the time, unless the writer is stalled. */
	_Atomic uint32_t looked_ms;
	_Atomic uint32_t length_ms;
	_Atomic bool is_asked_to_end; /* The program has caught SIGTERM or SIGINT meanwhile. */
	_Atomic bool is_explained;
} stall;

static bool is_writing(uint32_t writes)
{
	return writes % 2;
}

/* Brings `stall` up to date, and returns the time. */
static uint32_t look_at_writer(void)
{
	struct timespec now;
	uint32_t now_ms = ht_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now) == 0
				  ? (uint32_t)now.tv_sec * 1000 + (uint32_t)(now.tv_nsec / 1000000)
				  : stall.looked_ms + HT_SLEEP_MS;
	int32_t passed_ms = (int32_t)(now_ms - atomic_exchange(&stall.looked_ms, now_ms));

	const struct ht_pulse *pulse = &ht_control->pulse;
	uint32_t progress = pulse->writes;
	if (!is_writing(progress))
		progress += 2 * (pulse->has_no_beats ? now_ms : pulse->beats);
	if (atomic_exchange(&stall.progress, progress) != progress) {
		stall.length_ms = 0;
		stall.is_asked_to_end = false;
	} else if (passed_ms > 0) {
		stall.length_ms +=
			passed_ms < MOST_COUNTED_MS ? (uint32_t)passed_ms : MOST_COUNTED_MS;
	}
	return now_ms;
}

/* Returns false only if the time has run out. */
static bool poll_for(int fd, short events, long timeout_ms)
{
	struct timespec timeout = { 0, timeout_ms * 1000000 };
	struct pollfd wanted = { fd, events, 0 };
	return ht_syscall(SYS_ppoll, &wanted, 1, &timeout, NULL, sizeof(ht_signal_mask)) != 0;
}

/* stderr may lead to the very pipe or terminal that has stalled the writer. */
static bool can_print(void)
{
	return poll_for(STDERR_FILENO, POLLOUT, 0);
}

static void explain(bool is_leaving)
{
	if (stall.is_explained || !can_print() || atomic_exchange(&stall.is_explained, true))
		return;
	struct ht_decimal pid = ht_decimal((uint64_t)ht_control->writer_pid);
	const char *cause = "is stopped; continue it with kill -CONT ", *name = pid.text;
	const char *remedy = "";
	if (stall.length_ms < GIVE_UP_MS && ht_control->scan.caller.tid) {
		cause = "is scanning for leaks, or reading large debug files";
		name = "";
	} else if (stall.length_ms < GIVE_UP_MS) {
		cause = "is busy, probably with large debug files; HEAPTRACE_RAW=1 leaves those "
			"for "
			"later";
		name = "";
	} else if (is_writing(stall.progress)) {
		cause = "cannot write to ";
		name = *ht_control->path ? ht_control->path : "its output";
		remedy = "; check that the pipe is being read, or that the disk responds";
	}
	if (is_leaving)
		ht_say("the program exits before its recording is complete, because the writer ",
		       cause, name, remedy);
	else
		ht_say("the program is waiting for the writer, which ", cause, name, remedy,
		       ". To give up the recording instead, use kill -KILL ", pid.text);
}

/*
 * Such a program may be exiting because of one of these signals, and another would not end it. The
 * writer can complete the file without it.
 */
static bool may_exit_early(void)
{
	ht_signal_mask blocked = ht_block_signals();
	ht_restore_signals(blocked);
	return blocked.bits & HT_END_SIGNALS || ht_handled_signals(HT_END_SIGNALS);
}

static void abandon_session(void)
{
	if (atomic_exchange(&ht_session.state, HT_SESSION_UNTRACED) == HT_SESSION_UNTRACED)
		return;
	ht_control->ending = HT_ENDING_DETACH;
	ht_control->is_abandoned = true;
	ht_session_give_up(can_print() ? "the program was asked to end while the writer was "
					 "stalled, so the recording is cut short"
				       : NULL);
}

/* Returns whether to go on waiting. */
static bool review(struct ht_writer_wait *wait)
{
	uint32_t now_ms = look_at_writer(), stalled_ms = stall.length_ms;
	if (!wait->began_ms)
		wait->began_ms = now_ms;
	bool is_exiting = ht_self.exiting_process && ht_session.finishing;
	if ((stall.is_asked_to_end && stalled_ms >= GIVE_UP_MS) ||
	    (is_exiting && stalled_ms >= EXPLAIN_MS && may_exit_early())) {
		if (wait->is_for_whole_file)
			explain(true);
		else
			abandon_session();
		return false;
	}
	if (stalled_ms >= EXPLAIN_MS ||
	    (now_ms - wait->began_ms >= EXPLAIN_BUSY_MS && !ht_settings.quiet))
		explain(false);
	return true;
}

/*
 * A handler that ran during the sleep would go unnoticed. So once the writer seems stalled, handled
 * signals stay blocked for each sleep, where we can see them pending. Their handlers run at its
 * end, with the program's own mask, so they are free to jump out.
 */
static ht_signal_mask begin_guarded_sleep(void)
{
	ht_signal_mask previous = ht_block_signals();
	ht_unblock_harmless_signals();
	return previous;
}

static void end_guarded_sleep(ht_signal_mask previous)
{
	uint64_t pending = ht_pending_signals().bits & HT_END_SIGNALS;
	if (pending & ~ht_ignored_signals(pending))
		stall.is_asked_to_end = true;
	ht_restore_signals(previous);
}

bool ht_wait_for_writer(struct ht_writer_wait *wait, _Atomic uint32_t *word, uint32_t expected)
{
	/* Nearly every wait ends in its first sleep, and needs no other system call. */
	if (wait->has_slept && !review(wait))
		return false;
	if (wait->has_slept && (ht_self.held_signals || stall.length_ms >= WATCH_SIGNALS_MS)) {
		ht_signal_mask previous = begin_guarded_sleep();
		ht_futex_wait(word, expected, HT_SLEEP_MS);
		end_guarded_sleep(previous);
	} else {
		ht_futex_wait(word, expected, HT_SLEEP_MS);
	}
	wait->has_slept = true;
	return true;
}

bool ht_wait_for_writer_start(int fd)
{
	struct ht_writer_wait wait = { 0 };
	for (bool is_ready = poll_for(fd, POLLIN, HT_SLEEP_MS); !is_ready;) {
		if (ht_control->writer_pid && !review(&wait))
			return false;
		ht_signal_mask previous = begin_guarded_sleep();
		is_ready = poll_for(fd, POLLIN, HT_SLEEP_MS);
		end_guarded_sleep(previous);
	}
	return true;
}
