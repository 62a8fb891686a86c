#include "preload/shim/lifecycle/connection.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#include "preload/protocol/attach_request.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/hooks/injection.h"
#include "preload/shim/leaks/suppressions.h"
#include "preload/shim/record/large_rings.h"
#include "preload/shim/transport/helpers.h"
#include "preload/shim/transport/spawn.h"

#define WRITER_FILE "heaptrace-writer"

/* The linker's names for the bounds of our own code. */
extern const char __ehdr_start[] HT_HIDDEN;
extern const char _etext[] HT_HIDDEN;

/* A forked child uses these three as its parent has left them. */
static struct ht_start description;
static char run[sizeof(ht_control->run)];
static char writer_path[PATH_MAX];

static bool must_close; /* An attached session's memory is still shared. */

static void describe_program(struct ht_program_arguments program)
{
	const char *executable = (const char *)getauxval(AT_EXECFN);
	const char *name = program.argc > 0 && *program.argv[0] ? program.argv[0] : "program";
	ht_join(description.program, sizeof(description.program), ht_program_name(program));
	/* Made relative, so that the writer finds it among the mappings: it may name a script. */
	ht_join(ht_session.executable, sizeof(ht_session.executable),
		executable && *executable == '/' ? "./" : "", executable ? executable : name);

	uint32_t size = 0;
	for (int i = 0; i < program.argc && size < sizeof(description.command); i++) {
		char *end = description.command + size;
		ht_join(end, sizeof(description.command) - size, program.argv[i]);
		size += (uint32_t)strlen(end) + 1;
	}
	description.command_size = size;
	ht_suppressions_find(&description);
	description.following = ht_settings.follow;
	description.verifying = ht_settings.unwind == HT_UNWIND_VERIFY;
	description.follows_pages = ht_settings.pages;
	description.leaks = ht_settings.leaks;
	description.sample_bytes = ht_settings.sample_bytes;
	description.shim_start = (uintptr_t)__ehdr_start;
	description.shim_end = (uintptr_t)_etext;
}

static bool sees_loader(void)
{
	Dl_info theirs, ours;
	if (ht_is_injected)
		return ht_hooks_reach_loader();
	return dladdr(ht_program_symbol("malloc"), &theirs) && dladdr(&description, &ours) &&
	       theirs.dli_fbase == ours.dli_fbase;
}

static const char *prepare_load(const struct ht_session_start *start)
{
	static char missing[PATH_MAX + 64];
	if (!ht_find_helper(WRITER_FILE, writer_path))
		return ht_join(missing, sizeof(missing), "the writer ", writer_path,
			       " is missing (reinstall heaptrace)");
	describe_program(start->program);
	ht_join(run, sizeof(run), start->run);
	ht_session.sees_loader = sees_loader();
	return NULL;
}

static const char *prepare_attach(const struct ht_session_start *start)
{
	describe_program(start->program);
	ht_join(writer_path, sizeof(writer_path), WRITER_FILE);
	description.attached = ht_session.is_attached = must_close = true;
	ht_session.sees_loader = sees_loader();
	/* The rings of a preloaded session whose writer has died are still mapped. */
	ht_lock(&ht_process.buffers_lock);
	ht_buffers_retire();
	ht_session.number++;
	ht_unlock(&ht_process.buffers_lock);
	return NULL;
}

static const char *prepare(const struct ht_session_start *start)
{
	if (start->causes & HT_AT_LOAD)
		return prepare_load(start);
	return start->causes & HT_AT_ATTACH ? prepare_attach(start) : NULL;
}

static const char *start_writer(int fds[static HT_FD_COUNT])
{
	static char error[sizeof(ht_control->failure)];
	ht_control->start = description;
	ht_join(ht_control->run, sizeof(ht_control->run), run);
	int errnum = 0;
	if (ht_session.is_attached) {
		/*
		 * The launcher holds us in this call until it has started a writer, or has failed
		 * to.
		 */
		ht_syscall(SYS_getpid, HT_ATTACH_HANDOVER, fds[HT_FD_SHARED], fds[HT_FD_LIFELINE]);
	} else if (ht_children_get_other_namespace()) {
		return "the writer would take a place in the PID namespace of the program's "
		       "children "
		       "(give unshare --fork)";
	} else {
		fds[HT_FD_PROC] = (int)ht_syscall(SYS_openat, AT_FDCWD, "/proc/self",
						  O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		errnum = ht_spawn_writer(writer_path, ht_settings.writer_environment, fds);
	}
	if (errnum)
		return ht_join(error, sizeof(error), "cannot start ", writer_path, ": ",
			       ht_error_text(errnum),
			       errnum == EAGAIN ? " (is ulimit -u too low?)" : "");
	if (*ht_control->failure)
		return ht_join(error, sizeof(error), ht_control->failure);
	if (!ht_writer_is_alive())
		return ht_join(error, sizeof(error), writer_path,
			       " ended at once (run it to see why; is ulimit -v too low?)");
	return NULL;
}

const char *ht_connection_open(const struct ht_session_start *start)
{
	const char *error = prepare(start);
	if (error)
		return error;
	description.role = start->role;
	description.is_forked = start->causes == HT_AT_FORK;
	description.pid = ht_session.pid = (int32_t)ht_syscall(SYS_getpid);
	int fds[HT_FD_COUNT] = { -1, -1, -1, -1 };
	error = ht_channel_create(fds);
	if (!error) {
		ht_large_rings_start();
		error = start_writer(fds);
	}
	for (int i = 0; i < HT_FD_COUNT; i++)
		if (i != HT_FD_READY && fds[i] >= 0)
			ht_syscall(SYS_close, fds[i]);
	if (error) {
		/*
		 * After an attach other threads may be reading it, so ht_connection_close() does
		 * this.
		 */
		if (!ht_session.is_attached)
			ht_channel_destroy();
		return error;
	}

	ht_join(run, sizeof(run), ht_control->run);
	if (!ht_settings.quiet && *ht_control->path)
		ht_say("recording to ", ht_control->path);
	if (ht_session.is_attached)
		ht_control->heap_is_partial = true;
	ht_fork_watch_start();
	ht_session.state = HT_SESSION_STARTING;
	return NULL;
}

void ht_connection_leave_parent(bool may_be_interrupted)
{
	ht_session.number++;
	must_close = false;
	if (may_be_interrupted)
		ht_channel_replace_with_scratch();
}

void ht_connection_close(void)
{
	if (!must_close)
		return;
	must_close = false;
	/* The locks keep out a thread that is reporting a module, or adding a ring. */
	ht_lock(&ht_process.modules_lock);
	ht_lock(&ht_process.buffers_lock);
	if (ht_control)
		ht_control->ending = HT_ENDING_DETACH;
	/* The rings go first, so that the writer never sees a stamp from the scratch counter. */
	ht_buffers_retire();
	ht_channel_replace_with_scratch();
	ht_unlock(&ht_process.buffers_lock);
	ht_unlock(&ht_process.modules_lock);
}

void ht_connection_end(const char *reason)
{
	/* Of the threads that come here at once, only the first goes on. */
	if (atomic_exchange(&ht_session.state, HT_SESSION_UNTRACED) == HT_SESSION_UNTRACED)
		return;
	ht_session_give_up(reason);
	ht_control->ending = HT_ENDING_DETACH;
	ht_ask_writer(&ht_control->finish);
	must_close = true;
	ht_connection_close();
}

const char *ht_connection_run(void)
{
	return run;
}
