#include "preload/shim/attach/entry.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "preload/protocol/attach_request.h"
#include "preload/shim/attach/forking.h"
#include "preload/shim/attach/hooking.h"
#include "preload/shim/channel.h"
#include "preload/shim/message.h"
#include "preload/shim/process_hooks.h"
#include "preload/shim/session.h"
#include "preload/shim/settings.h"
#include "preload/shim/stack.h"
#include "preload/shim/startup.h"
#include "preload/shim/threads.h"

enum {
	MAX_WORDS = 4096
};

bool ht_attach_is_loaded_late(void)
{
	/* Only a preloaded or linked library is in the program's own scope. */
	return !dlsym(_r_debug.r_map, HT_ATTACH_SYMBOL);
}

void ht_attach_hand_over(const int fds[static HT_FD_COUNT])
{
	ht_syscall(SYS_getpid, HT_ATTACH_HANDOVER, fds[HT_FD_SHARED], fds[HT_FD_LIFELINE]);
}

static int split(struct ht_attach_words *words, char *list[static MAX_WORDS + 1])
{
	int count = 0;
	for (char *at = words->bytes; at < words->bytes + words->size && count < MAX_WORDS;
	     at += strlen(at) + 1)
		list[count++] = at;
	list[count] = NULL;
	return count;
}

static void stop(void)
{
	ht_session_detach();
	if (ht_is_injected)
		ht_unhook_process();
}

static const char *explain_running_session(void)
{
	static char text[sizeof(ht_control->path) + 128];
	if (ht_control->start.attached)
		return "another heaptrace is attached to it; end that one first";
	return ht_join(text, sizeof(text), "it has been traced since it started",
		       *ht_control->path ? "; read its recording, " : "", ht_control->path);
}

static const char *start(struct ht_attach_request *request)
{
	static struct ht_attach_words environment; /* The settings may point into it. */
	if (ht_session_check_writer())
		return explain_running_session();
	stop(); /* The last launcher may have been killed. */

	char *words[MAX_WORDS + 1];
	environment = request->environment;
	split(&environment, words);
	const char *error = ht_settings_read(words);
	ht_settings.quiet = true;
	ht_settings.follow = false;
	if (error || (error = ht_unwinding_init()))
		return error;
	ht_threads_init();
	ht_process_hooks_init();

	/* First the hooks, or a block could be recorded and its release missed. */
	error = ht_is_injected ? ht_hook_process() : NULL;
	if (!error)
		error = ht_session_attach(
			(struct ht_program){ split(&request->command, words), words });
	if (error)
		stop();
	else if (ht_is_injected)
		ht_hook_stragglers();
	return error;
}

static const char *serve(struct ht_attach_request *request)
{
	if (request->action == HT_ATTACH_START)
		return start(request);
	/* Once its own writer has ended, a launcher may find that another has attached. */
	if (!ht_session_check_writer() || ht_control->writer_pid == request->writer_pid)
		stop();
	return NULL;
}

HT_EXPORT void heaptrace_attach(struct ht_attach_request *request)
{
	const char *error = "another version of heaptrace is loaded in it; use that one";
	ht_settle();
	struct ht_shim_scope scope = ht_enter_shim();
	ht_lock(&ht_process.attach_lock);
	ht_forking_guard_begin();
	if (request->version == HT_PROTOCOL_VERSION)
		error = serve(request);
	ht_join(request->error, sizeof(request->error), error ? error : "");
	ht_forking_guard_end();
	ht_unlock(&ht_process.attach_lock);
	ht_forget_loader_errors();
	ht_leave_shim(scope);
}
