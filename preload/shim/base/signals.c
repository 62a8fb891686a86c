#include "preload/shim/base/signals.h"

#include "preload/shim/base/state.h"

enum signal_action {
	ACTION_UNKNOWN,
	ACTION_DEFAULT,
	ACTION_IGNORE,
	ACTION_HANDLER
};

static enum signal_action action_of(int number)
{
	struct {
		sighandler_t handler;
		uint64_t rest[3];
	} action;
	if (ht_syscall(SYS_rt_sigaction, number, NULL, &action, sizeof(ht_signal_mask)) != 0)
		return ACTION_UNKNOWN;
	return action.handler == SIG_DFL   ? ACTION_DEFAULT
	       : action.handler == SIG_IGN ? ACTION_IGNORE
					   : ACTION_HANDLER;
}

static uint64_t select_signals(uint64_t signals, enum signal_action action)
{
	uint64_t selected = 0;
	for (; signals; signals &= signals - 1)
		if (action_of(__builtin_ctzll(signals) + 1) == action)
			selected |= signals & -signals;
	return selected;
}

uint64_t ht_handled_signals(uint64_t signals)
{
	return select_signals(signals, ACTION_HANDLER);
}

uint64_t ht_ignored_signals(uint64_t signals)
{
	return select_signals(signals, ACTION_IGNORE);
}

void ht_unblock_harmless_signals(void)
{
	/* Untraced, an exiting program would be gone before its timer fired. */
	uint64_t wanted =
		HT_USER_SIGNALS | (ht_self.exiting_process ? 0 : ht_pending_signals().bits);
	ht_signal_mask harmless = { select_signals(wanted & ht_self.held_signals, ACTION_DEFAULT) };
	if (harmless.bits)
		ht_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &harmless, NULL, sizeof(harmless));
}
