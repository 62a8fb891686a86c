#include "preload/shim/base/state.h"

#include <errno.h>

struct ht_process ht_process;
_Atomic bool ht_may_be_sandboxed;
bool ht_is_injected;
HT_THREAD_LOCAL struct ht_thread_state ht_self;

struct ht_shim_scope ht_enter_shim(void)
{
	struct ht_shim_scope scope = { ht_block_signals(), errno, ht_self.in_shim };
	ht_self.in_shim = true;
	return scope;
}

void ht_leave_shim(struct ht_shim_scope scope)
{
	ht_self.in_shim = scope.was_in_shim;
	errno = scope.saved_errno;
	ht_restore_signals(scope.signals);
}
