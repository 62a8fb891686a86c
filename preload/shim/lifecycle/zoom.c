#include "preload/shim/lifecycle/zoom.h"

#include "preload/protocol/attach_request.h"
#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/transport/channel.h"

static const char *ask(enum ht_zoom_action action)
{
	static char error[sizeof(ht_control->zoom.error)];
	ht_control->zoom.action = action;
	if (!ht_ask_writer(&ht_control->zoom.request))
		return "its sampled recording has just ended; try again";
	return *ht_control->zoom.error ? ht_join(error, sizeof(error), ht_control->zoom.error)
				       : NULL;
}

static const char *start_second_writer(int shared_fd, int lifeline_fd)
{
	ht_control->zoom.shared_fd = shared_fd;
	ht_control->zoom.lifeline_fd = lifeline_fd;
	const char *error = ask(HT_ZOOM_OPEN);
	if (error)
		return error;
	ht_syscall(SYS_getpid, HT_ATTACH_HANDOVER, shared_fd, lifeline_fd);
	return ask(HT_ZOOM_BEGIN);
}

const char *ht_zoom_begin(void)
{
	if (ht_control->zoom.writer_pid)
		return "another heaptrace is recording all its calls; end that one first";
	int shared_fd = -1, lifeline_fd = -1;
	const char *error = ht_channel_create_for_zoom(&shared_fd, &lifeline_fd);
	if (!error)
		error = start_second_writer(shared_fd, lifeline_fd);
	if (shared_fd >= 0)
		ht_syscall(SYS_close, shared_fd);
	if (lifeline_fd >= 0)
		ht_syscall(SYS_close, lifeline_fd);
	if (error)
		return error;
	ht_session.zoom_writer = ht_control->zoom.writer_pid;
	ht_session_publish_modes();
	return NULL;
}

void ht_zoom_end(int32_t writer_pid)
{
	if (writer_pid != ht_session.zoom_writer && ht_control->zoom.writer_pid)
		return;
	ht_session.zoom_writer = 0;
	ht_session_publish_modes();
	ask(HT_ZOOM_END);
}
