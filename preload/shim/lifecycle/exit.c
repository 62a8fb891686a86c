#include "preload/shim/lifecycle/exit.h"

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/signals.h"
#include "preload/shim/leaks/runtime_blocks.h"
#include "preload/shim/leaks/scanning.h"
#include "preload/shim/leaks/suppressions.h"
#include "preload/shim/transport/channel.h"

int __cxa_atexit(void (*function)(void *), void *argument, void *library);
int __cxa_at_quick_exit(void (*function)(void *), void *library);

enum {
	/* Our handler, glibc's loop over the handlers, and exit or quick_exit. */
	FRAMES_OF_EXIT = 3
};

/* Waits until the file is whole. Recording goes on afterwards, for whatever else the exit runs. */
static HT_INLINE void finish(bool is_orderly, unsigned frames)
{
	if (!ht_is_traced_process())
		return;
	/* The user can still end the wait, but a timer that would never have fired cannot. */
	ht_signal_mask signals = ht_block_signals_except(HT_USER_SIGNALS);
	ht_self.exiting_process = true;
	/* Hold other threads at their next call, or they would run on among destroyed globals. */
	ht_session.finishing++;
	ht_session_publish_modes();

	ht_control->ending = HT_ENDING_EXIT;
	ht_suppressions_finish(is_orderly);
	ht_release_runtime_blocks();
	ht_request_scan(true, frames);
	if (!ht_ask_writer(&ht_control->finish))
		ht_check_writer();

	ht_session.finishing--;
	ht_session_publish_modes();
	ht_futex_wake(&ht_session.finishing);
	/* Signals that came meanwhile stay blocked: untraced, the process would have been gone. */
	signals.bits |= ht_pending_signals().bits;
	ht_restore_signals(signals);
}

static void on_exit_handler(void *is_orderly)
{
	finish(is_orderly, FRAMES_OF_EXIT);
}

void ht_exit_register(void)
{
	/* With no library named, these outlast our own destructors and everyone else's. */
	__cxa_atexit(on_exit_handler, (void *)true, NULL);
	__cxa_at_quick_exit(on_exit_handler, NULL);
}

HT_EXPORT void _exit(int status)
{
	finish(false, 1);
	ht_real._exit(status);
	__builtin_unreachable();
}

HT_EXPORT void _Exit(int status) __attribute__((alias("_exit")));

void ht_expect_ending(enum ht_ending from, enum ht_ending to)
{
	uint32_t expected = from;
	if (ht_is_traced_process() && ht_check_writer())
		atomic_compare_exchange_strong(&ht_control->ending, &expected, to);
}
