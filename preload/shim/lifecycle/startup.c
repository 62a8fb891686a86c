/*
 * Initializes the shim in a new program, and decides whether to trace it.
 *
 * The shim is linked with -z initfirst, so its constructor runs before any code of the program's,
 * .preinit_array included, and while there is only one thread. If another library has taken that
 * first place and allocates, the shim starts inside that call, and leaves to its constructor
 * whatever needs the loader.
 */
#include <string.h>
#include <sys/single_threaded.h>

#include "preload/protocol/attach_request.h"
#include "preload/shim/base/filters.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/real.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/lifecycle/connection.h"
#include "preload/shim/lifecycle/run_marker.h"
#include "preload/shim/lifecycle/seccomp.h"
#include "preload/shim/lifecycle/steps.h"
#include "preload/shim/lifecycle/thread_sanitizer.h"
#include "preload/shim/patch/own_imports.h"
#include "preload/shim/record/pausing.h"
#include "preload/shim/unwind/modules.h"

extern void *__libc_stack_end;

static bool has_started; /* Unlike ht_process.is_initialized, a forked child inherits this. */
static bool marks_run;	 /* This is the main process of a run, traced or not. */

/*
 * glibc's initializers store the arguments and the environment. A dlopen before them would run them
 * with neither, and the program would lose its environment. So we run them ourselves. A dlopen then
 * has the loader run them again, with what we stored, and mark them as done.
 */
static void initialize_c_library(struct ht_program_arguments program, char **environment)
{
	if (environ)
		return;
	Dl_info info;
	void *map = NULL;
	if (dladdr1(dlsym(RTLD_DEFAULT, "__libc_early_init"), &info, &map, RTLD_DL_LINKMAP)) {
		size_t count;
		ht_initializer **initializers = ht_initializers_of(map, &count);
		for (size_t i = 0; i < count; i++)
			initializers[i](program.argc, program.argv, environment);
	}
	ht_start_thread_sanitizer();
	if (environ)
		ht_open_c_library();
}

static void *find_real(const char *name)
{
	void *function = ht_is_injected ? ht_first_definition(name) : dlsym(RTLD_NEXT, name);
	/* Nothing follows us if the C library comes first. */
	return function ? function : ht_program_symbol(name);
}

static void start_session(struct ht_session_start start, char **environment)
{
	ht_message_init();
	start.role = ht_run_marker_read(environment, &start.run);
	const char *error = ht_settings_read(environment, ht_program_name(start.program));
	bool is_wanted = start.role == HT_ROLE_FIRST ||
			 (*start.run && (start.role == HT_ROLE_EXEC || ht_settings.is_followed));
	/* Even if tracing fails, since the signal would otherwise end the program. */
	bool needs_handler = start.role != HT_ROLE_CHILD && ht_settings.toggle_signal;
	const char *obstacle = is_wanted || needs_handler ? ht_seccomp_check_start(&start) : NULL;
	if (needs_handler && ht_may_call(SYS_rt_sigaction))
		ht_pausing_install_handler();
	if (!is_wanted) {
		ht_session_give_up(NULL);
		return;
	}
	marks_run = start.role != HT_ROLE_CHILD;
	/* Under a seccomp filter, they could not be blocked before now. */
	ht_signal_mask signals = ht_block_signals();
	if (error || (error = obstacle) || (error = ht_steps_start(&start)))
		ht_session_give_up(error);
	ht_restore_signals(signals);
}

static void start_program(unsigned causes, struct ht_program_arguments program, char **environment)
{
	bool is_in_constructor = causes & HT_AT_CONSTRUCTOR;
	has_started = true;
	ht_session.began_alone = __libc_single_threaded;
	ht_bypass_interposers();
	/* Only a preloaded or linked library is in the program's own scope. */
	ht_is_injected = is_in_constructor && !ht_program_symbol(HT_ATTACH_SYMBOL);
	ht_real_resolve(find_real);
	ht_own_slots_bind();
	if (is_in_constructor && !ht_is_injected)
		initialize_c_library(program, environment);
	ht_seccomp_read_settings();
	if (ht_is_injected)
		ht_seccomp_trust_launcher();
	ht_wipe_on_fork();
	/* From inside a hook this is set later, so that other threads wait at start_lock. */
	ht_process.is_initialized = is_in_constructor;
	if (ht_is_injected) /* The launcher will ask for a session; see attach.c. */
		ht_session_give_up(NULL);
	else
		start_session((struct ht_session_start){ .causes = causes, .program = program },
			      environment);
}

/* The kernel's initial stack holds argc, then argv, then the environment. */
static struct ht_program_arguments initial_arguments(void)
{
	long *initial_stack = __libc_stack_end;
	return (struct ht_program_arguments){ (int)initial_stack[0], (char **)(initial_stack + 1) };
}

static char **initial_environment(void)
{
	struct ht_program_arguments program = initial_arguments();
	return program.argv + program.argc + 1;
}

HT_COLD void ht_initialize_process(bool just_forked)
{
	if (ht_self.in_shim && !just_forked)
		return;
	/* Emulators ignore MADV_WIPEONFORK. */
	if (just_forked && ht_process.is_initialized && ht_session.pid != ht_syscall(SYS_getpid))
		memset(&ht_process, 0, sizeof(ht_process));
	if (!has_started)
		ht_seccomp_init(initial_environment());

	struct ht_shim_scope scope = ht_enter_shim();
	ht_lock(&ht_process.start_lock);
	if (!ht_process.is_initialized) {
		if (has_started)
			ht_steps_fork(just_forked);
		else
			start_program(HT_AT_LOAD, initial_arguments(), initial_environment());
		ht_process.is_initialized = true;
	}
	ht_unlock(&ht_process.start_lock);
	ht_leave_shim(scope);
}

__attribute__((constructor)) static void construct(int argc, char **argv, char **environment)
{
	struct ht_program_arguments program = { argc, argv };
	if (!has_started)
		ht_seccomp_init(environment);
	struct ht_shim_scope scope = ht_enter_shim();
	if (!has_started) {
		start_program(HT_AT_LOAD | HT_AT_CONSTRUCTOR, program, environment);
	} else if (ht_session_is_connected()) {
		initialize_c_library(program, environment);
		const char *error =
			ht_steps_start(&(struct ht_session_start){ .causes = HT_AT_CONSTRUCTOR });
		if (error)
			ht_session_give_up(error);
	}

	if (marks_run && environ)
		ht_run_marker_publish(ht_session_is_connected() ? ht_connection_run() : "",
				      environ == argv + argc + 1);
	/*
	 * Even untraced, the hooks must recognise the loader's calls, to hide them from
	 * LeakSanitizer.
	 */
	if (__lsan_ignore_object && !ht_is_injected)
		ht_modules_scan();
	ht_forget_loader_errors();
	ht_leave_shim(scope);
}

const char *__asan_default_options(void);

/* ASan's shared runtime would abort the program because we come before it. We call its malloc. */
HT_EXPORT const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
