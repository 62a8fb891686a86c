#include "preload/shim/base/session.h"

#include "preload/shim/base/message.h"
#include "preload/shim/base/settings.h"

struct ht_session ht_session;

enum ht_mode ht_session_release_mode(void)
{
	if (ht_session.state != HT_SESSION_RUNNING || ht_session.is_dormant)
		return HT_MODE_OFF;
	return ht_settings.sample_bytes ? HT_MODE_SAMPLE : HT_MODE_ALL;
}

enum ht_mode ht_session_alloc_mode(void)
{
	return ht_session.is_paused ? HT_MODE_OFF : ht_session_release_mode();
}

/*
 * While the process exits, other threads wait in the slow path. An attached session may follow an
 * earlier one, so each call checks there that its thread's ring is still the right one. So
 * does each call that may be the first in a child which the kernel has not wiped. Only
 * the slow path knows of a zoom.
 */
static bool needs_slow_path(void)
{
	return ht_session.finishing ||
	       (ht_session.state == HT_SESSION_RUNNING &&
		(ht_session.is_attached || ht_watches_for_forks || ht_session.zoom_writer));
}

void ht_session_publish_modes(void)
{
	/*
	 * Two threads may do this at once. Each checks after storing that the state is unchanged,
	 * and otherwise repeats, so the last modes stored are always current and no lock is needed.
	 */
	for (bool is_current = false; !is_current;) {
		bool must_ask = needs_slow_path();
		enum ht_mode allocs = ht_session_alloc_mode(), releases = ht_session_release_mode();
		ht_process.release_mode = must_ask ? HT_MODE_ASK : releases;
		ht_process.alloc_mode = must_ask ? HT_MODE_ASK : allocs;
		is_current = must_ask == needs_slow_path() && allocs == ht_session_alloc_mode() &&
			     releases == ht_session_release_mode();
	}
}

void ht_session_give_up(const char *reason)
{
	ht_session.state = HT_SESSION_UNTRACED;
	ht_session_publish_modes();
	if (reason)
		ht_say(reason, "; the program runs on untraced");
}
