/*
 * The shim's side of heaptrace -p. The launcher stops one thread of the program, has it dlopen the
 * shim unless that is loaded already, and then has it call heaptrace_attach() to start or stop.
 */
#include <string.h>

#include "preload/protocol/attach_request.h"
#include "preload/protocol/sample_size.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/lifecycle/loader_lock.h"
#include "preload/shim/lifecycle/seccomp.h"
#include "preload/shim/lifecycle/steps.h"
#include "preload/shim/lifecycle/zoom.h"
#include "preload/shim/transport/channel.h"

enum {
	MAX_WORDS = 4096
};

static int split(struct ht_attach_words *words, char *list[static MAX_WORDS + 1])
{
	int count = 0;
	for (char *at = words->bytes; at < words->bytes + words->size && count < MAX_WORDS;
	     at += strlen(at) + 1)
		list[count++] = at;
	list[count] = NULL;
	return count;
}

static const char *explain_running_session(void)
{
	static char text[sizeof(ht_control->path) + 128];
	if (ht_session.is_attached)
		return "another heaptrace is attached to it; end that one first";
	return ht_join(text, sizeof(text), "it has been traced since it started",
		       *ht_control->path ? "; read its recording, " : "", ht_control->path);
}

static const char *zoom_in(struct ht_attach_request *request)
{
	char *words[MAX_WORDS + 1];
	split(&request->environment, words);
	const char *sample = ht_find_variable(words, "HEAPTRACE_SAMPLE");
	uint64_t sample_bytes = 0;
	if (sample && (!ht_parse_sample_size(sample, &sample_bytes) || sample_bytes))
		return "it is being sampled already; leave out --sample to record every call for a "
		       "while";
	request->is_zoom = true;
	return ht_zoom_begin();
}

static const char *start(struct ht_attach_request *request)
{
	static struct ht_attach_words environment; /* The settings may point into it. */
	if (ht_check_writer())
		return ht_settings.sample_bytes ? zoom_in(request) : explain_running_session();
	ht_steps_stop(); /* The last launcher may have been killed. */

	char *words[MAX_WORDS + 1];
	environment = request->environment;
	split(&environment, words);
	const char *error = ht_settings_read(words, "");
	ht_settings.quiet = true;
	ht_settings.follow = ht_settings.is_followed = false;
	ht_settings.starts_paused = false;
	ht_settings.toggle_signal = 0;
	if (error)
		return error;

	error = ht_steps_start(&(struct ht_session_start){
		.causes = HT_AT_ATTACH,
		.role = HT_ROLE_FIRST,
		.program = { split(&request->command, words), words },
	});
	if (error)
		ht_steps_stop();
	return error;
}

static const char *serve(struct ht_attach_request *request)
{
	if (request->action == HT_ATTACH_START)
		return start(request);
	/* Once its own writer has ended, a launcher may find that another has attached. */
	if (!ht_check_writer() || ht_control->writer_pid == request->writer_pid)
		ht_steps_stop();
	else if (ht_session.zoom_writer)
		ht_zoom_end(request->writer_pid);
	return NULL;
}

HT_EXPORT void heaptrace_attach(struct ht_attach_request *request)
{
	const char *error = "another version of heaptrace is loaded in it; use that one";
	ht_self.is_borrowed = true;
	ht_ensure_initialized();
	ht_seccomp_trust_launcher();
	struct ht_shim_scope scope = ht_enter_shim();
	ht_lock(&ht_process.attach_lock);
	ht_loader_lock_guard_begin();
	if (request->version == HT_PROTOCOL_VERSION)
		error = serve(request);
	ht_join(request->error, sizeof(request->error), error ? error : "");
	ht_loader_lock_guard_end();
	ht_unlock(&ht_process.attach_lock);
	ht_forget_loader_errors();
	ht_leave_shim(scope);
	ht_self.is_borrowed = false;
}
