#include "preload/shim/lifecycle/exit.h"

#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/signals.h"
#include "preload/shim/leaks/runtime_blocks.h"
#include "preload/shim/leaks/suppressions.h"
#include "preload/shim/transport/channel.h"

int __cxa_atexit(void (*function)(void *), void *argument, void *library);
int __cxa_at_quick_exit(void (*function)(void *), void *library);

/* Waits until the file is whole. Recording goes on afterwards, for whatever else the exit runs. */
static void finish(void *is_orderly)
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
	if (!ht_ask_writer(&ht_control->finish))
		ht_check_writer();

	ht_session.finishing--;
	ht_session_publish_modes();
	ht_futex_wake(&ht_session.finishing);
	/* Signals that came meanwhile stay blocked: untraced, the process would have been gone. */
	signals.bits |= ht_pending_signals().bits;
	ht_restore_signals(signals);
}

void ht_exit_register(void)
{
	/* With no library named, these outlast our own destructors and everyone else's. */
	__cxa_atexit(finish, (void *)true, NULL);
	__cxa_at_quick_exit(finish, NULL);
}

HT_EXPORT void _exit(int status)
{
	finish(NULL);
	ht_real._exit(status);
	__builtin_unreachable();
}

HT_EXPORT void _Exit(int status)
{
	_exit(status);
}

void ht_expect_ending(enum ht_ending from, enum ht_ending to)
{
	uint32_t expected = from;
	if (ht_is_traced_process() && ht_check_writer())
		atomic_compare_exchange_strong(&ht_control->ending, &expected, to);
}
