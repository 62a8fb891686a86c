#include "preload/shim/record/pausing.h"

#include <signal.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/transport/channel.h"

/* Of this session. Guarded by ht_process.toggle_lock. */
static bool has_warned;
static unsigned pauses, resumptions;

void ht_set_paused(bool paused)
{
	ht_ensure_initialized();
	/* Turn releases on first, or a block could be recorded and its release missed. */
	if (!paused && atomic_exchange(&ht_session.is_dormant, false))
		ht_session_publish_modes();
	if (paused && ht_session_is_connected())
		ht_control->heap_is_partial = true;
	ht_session.is_paused = paused;
	ht_session_publish_modes();
}

static void warn(void)
{
	if (!has_warned)
		ht_record_text(HT_NOTE_WARNING,
			       "tracing was paused for a part of the run; what the program "
			       "allocated meanwhile is left out of every figure");
	has_warned = true;
}

static void mark(const char *kind, unsigned number)
{
	char name[32];
	ht_record_mark(ht_join(name, sizeof(name), kind, ht_decimal(number).text));
}

static void toggle(int number)
{
	(void)number;
	if (!ht_is_traced_process() || ht_session.is_attached)
		return;
	ht_lock(&ht_process.toggle_lock);
	if (ht_session.is_paused) {
		mark("resume", ++resumptions);
		ht_set_paused(false);
	} else {
		ht_set_paused(true);
		mark("pause", ++pauses);
		warn();
	}
	ht_unlock(&ht_process.toggle_lock);
}

void ht_pausing_install_handler(void)
{
	static bool is_installed;
	if (!is_installed && ht_settings.toggle_signal)
		sigaction(ht_settings.toggle_signal,
			  &(struct sigaction){ .sa_handler = toggle, .sa_flags = SA_RESTART },
			  NULL);
	is_installed = true;
}

void ht_pausing_start(bool paused)
{
	ht_pausing_install_handler();
	has_warned = false;
	pauses = resumptions = 0;
	ht_session.is_dormant = ht_session.is_paused = paused;
	if (!paused)
		return;
	ht_control->heap_is_partial = true;
	/* A pause through heaptrace.h is the program's own choice, and needs no warning. */
	if (ht_settings.starts_paused || ht_settings.toggle_signal)
		warn();
}
