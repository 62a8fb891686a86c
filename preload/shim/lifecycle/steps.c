#include "preload/shim/lifecycle/steps.h"

#include <dlfcn.h>

#include "preload/shim/allocators/allocators.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/hooks/direct_calls.h"
#include "preload/shim/hooks/injection.h"
#include "preload/shim/leaks/scanning.h"
#include "preload/shim/leaks/suppressions.h"
#include "preload/shim/lifecycle/children.h"
#include "preload/shim/lifecycle/connection.h"
#include "preload/shim/lifecycle/exit.h"
#include "preload/shim/lifecycle/seccomp.h"
#include "preload/shim/mappings/hooks.h"
#include "preload/shim/record/capture.h"
#include "preload/shim/record/pausing.h"
#include "preload/shim/record/sampling.h"
#include "preload/shim/record/thread_stacks.h"
#include "preload/shim/record/threads.h"
#include "preload/shim/unwind/modules.h"
#include "preload/shim/unwind/plain_unwind.h"

static void forget_module(const struct ht_code *code, bool loaded)
{
	ht_capture_forget_module(code, loaded);
	ht_buffers_forget_stacks();
}

/*
 * The loader is about to call it, and its first arena must not be taken for the unwinder's memory.
 */
static void start_programs_malloc(void)
{
	static void *volatile kept; /* Releasing it could unmap the arena again. */
	__typeof__(malloc) *allocate = ht_program_symbol("malloc");
	kept = kept ? kept : allocate(1);
	ht_own_memory_forget_added();
}

static const char *load_unwinder(const struct ht_session_start *start)
{
	/* In a running process, other threads' mappings would be taken for the unwinder's. */
	bool is_alone = start->causes != HT_AT_ATTACH;
	ht_modules_listen(forget_module);
	if (is_alone) {
		start_programs_malloc();
		ht_own_memory_watch_begin();
	}
	const char *error = ht_capture_init();
	if (is_alone)
		ht_own_memory_watch_end();
	return error;
}

/* A preloaded shim is the first to register, so it runs last at exit and first in a child. */
static void register_handlers(void)
{
	static bool is_registered;
	ht_threads_init();
	if (is_registered)
		return;
	is_registered = true;
	ht_exit_register();
	ht_children_register();
}

static const char *inject_hooks(const struct ht_session_start *start)
{
	(void)start;
	return ht_is_injected ? ht_hook_process() : NULL;
}

static void start_sampling(void)
{
	if (ht_settings.sample_bytes)
		ht_sampling_reset();
}

static const char *start_pages(const struct ht_session_start *start)
{
	ht_pages_start(start->causes & HT_AT_CONSTRUCTOR && ht_settings.may_patch);
	return NULL;
}

static const char *start_pausing(const struct ht_session_start *start)
{
	ht_pausing_start(start->causes == HT_AT_FORK ? ht_session.is_paused
						     : ht_settings.starts_paused);
	return NULL;
}

/* What a preloaded session has found is kept, since an attach could not make a trial call. */
static void stop_allocators(void)
{
	if (ht_session.is_attached)
		ht_allocators_stop();
}

static void begin_recording(void)
{
	/* The session stays untraced if the writer has died meanwhile. */
	enum ht_session_state expected = HT_SESSION_STARTING;
	atomic_compare_exchange_strong(&ht_session.state, &expected, HT_SESSION_RUNNING);
	ht_session_publish_modes();
}

static void end_recording(void)
{
	ht_session_give_up(NULL);
}

/* Any of the functions may be NULL. */
struct lifecycle_step {
	unsigned causes; /* Those for which it starts. */
	void (*start)(void);
	/* In place of `start`, if it needs the details or can fail. Returns NULL, or the error. */
	const char *(*try_start)(const struct ht_session_start *start);
	/*
	 * Drops the parent's state in every child. The flag is that of ht_buffers_reset_in_child().
	 */
	void (*fork)(bool may_be_interrupted);
	/* Must do no harm if the step has not been started. */
	void (*stop)(void);
};

enum {
	LOAD = HT_AT_LOAD,
	CONSTRUCTOR = HT_AT_CONSTRUCTOR,
	ATTACH = HT_AT_ATTACH,
	FORK = HT_AT_FORK
};

/* Steps start and fork from the top down, and stop from the bottom up. */
static const struct lifecycle_step steps[] = {
	{ CONSTRUCTOR | ATTACH, .try_start = load_unwinder,
	  .fork = ht_plain_unwind_reset_in_child },
	{ CONSTRUCTOR | ATTACH, .start = register_handlers },
	/* Before anything is recorded, or a block could be recorded and its release missed. */
	{ ATTACH, .try_start = inject_hooks, .stop = ht_unhook_process },

	/* From here on the session is STARTING: there is a writer, and notes reach it. */
	{ LOAD | ATTACH | FORK, .try_start = ht_connection_open, .fork = ht_connection_leave_parent,
	  .stop = ht_connection_close },
	{ LOAD | ATTACH | FORK, .start = start_sampling },
	{ LOAD | ATTACH | FORK, .start = ht_modules_announce_all, .stop = ht_modules_forget_all },
	/* Not in a child, where another thread of the parent may have held the loader's lock. */
	{ LOAD | ATTACH, .start = ht_modules_scan },
	/* After an attach, each thread is announced at its first event instead. */
	{ LOAD, .start = ht_threads_begin_main },
	{ FORK, .start = ht_threads_begin_in_child, .fork = ht_threads_reset_in_child },
	/*
	 * The writer names mappings after the modules above, and then marks the stack among them.
	 */
	{ CONSTRUCTOR | ATTACH | FORK, .try_start = start_pages },
	{ FORK, .start = ht_thread_stack_repeat },
	{ LOAD | ATTACH | FORK, .try_start = start_pausing },
	{ LOAD | ATTACH | FORK, .start = ht_allocators_start, .stop = stop_allocators },
	{ CONSTRUCTOR, .start = ht_catch_direct_calls },
	{ CONSTRUCTOR | ATTACH | FORK, .start = ht_suppressions_start },
	{ CONSTRUCTOR, .start = ht_scanning_start },

	/* From here on it is RUNNING, and every thread records. */
	{ LOAD | ATTACH | FORK, .start = begin_recording, .stop = end_recording },
	{ ATTACH, .start = ht_hook_stragglers },
};

const char *ht_steps_start(const struct ht_session_start *start)
{
	const char *error = NULL;
	for (const struct lifecycle_step *step = steps; !error && step < steps + HT_COUNT(steps);
	     step++) {
		if (!(step->causes & start->causes))
			continue;
		if (step->start)
			step->start();
		else
			error = step->try_start(start);
	}
	return error;
}

void ht_steps_fork(bool just_forked)
{
	bool was_connected =
		atomic_exchange(&ht_session.state, HT_SESSION_UNTRACED) != HT_SESSION_UNTRACED;
	ht_session.finishing = 0;
	for (size_t i = 0; i < HT_COUNT(steps); i++)
		if (steps[i].fork)
			steps[i].fork(just_forked && was_connected);

	const char *error = NULL;
	struct ht_session_start start = { .causes = HT_AT_FORK, .role = HT_ROLE_CHILD };
	if (was_connected && ht_settings.is_followed && !(error = ht_seccomp_check_start(&start)))
		error = ht_steps_start(&start);
	if (!ht_session_is_connected())
		ht_session_give_up(error);
}

void ht_steps_stop(void)
{
	for (size_t i = HT_COUNT(steps); i--;)
		if (steps[i].stop)
			steps[i].stop();
}
