/*
 * The state of the session, which is one recording with one writer. This module holds only the data
 * and the modes that follow from it; lifecycle/steps.c starts and stops sessions.
 *
 *                 writer is ready             last start step
 *     UNTRACED ------------------> STARTING -------------------> RUNNING
 *        ^                            |                             |
 *        +----------------------------+-----------------------------+
 *              a step fails, the writer dies, a detach, or a fork (in the child)
 *
 * A running session can also be paused, and finishing. Neither disconnects it.
 */
#pragma once

#include <limits.h>

#include "preload/shim/base/state.h"

enum ht_session_state {
	HT_SESSION_UNTRACED, /* There is no writer, and hooks only forward their calls. */
	HT_SESSION_STARTING, /* Notes are recorded, but no heap events yet. */
	HT_SESSION_RUNNING,
};

/* Call ht_session_publish_modes() after changing one of the first five members. */
struct ht_session {
	_Atomic enum ht_session_state state;
	/* Allocations are not recorded. Releases still are, of blocks from before the pause. */
	_Atomic bool is_paused;
	/* It has been paused since it began, so there is not even a release to record. */
	_Atomic bool is_dormant;
	/* A futex: how many threads are exiting the process, and wait for the file to be whole. */
	_Atomic uint32_t finishing;
	/* The second writer of a zoom (protocol/zoom.h), or 0. */
	_Atomic int32_t zoom_writer;

	_Atomic uint32_t number; /* Tells this session's rings from those of an earlier one. */
	int32_t pid;
	bool is_attached; /* The launcher started it, in a running process. */
	/*
	 * The program had no other thread when the shim started. Its malloc may start one for us.
	 */
	bool began_alone;
	bool sees_loader; /* The loader's own calls to malloc and free reach our hooks. */
	char executable[PATH_MAX];
};

extern struct ht_session ht_session HT_HIDDEN;

/* What the session records now: HT_MODE_ALL, HT_MODE_SAMPLE or HT_MODE_OFF. */
enum ht_mode ht_session_alloc_mode(void);
enum ht_mode ht_session_release_mode(void);
/* Stores in ht_process the modes that hooks test. Safe in a signal handler. */
void ht_session_publish_modes(void);
/* Goes to UNTRACED, and prints the reason unless that is NULL. */
void ht_session_give_up(const char *reason);

/* Whether there is a writer. In a child that is not initialized yet, this speaks of its parent. */
static inline bool ht_session_is_connected(void)
{
	return ht_session.state != HT_SESSION_UNTRACED;
}

/* The same for a hook: it initializes the process first, so true means that ht_control is valid. */
static inline bool ht_is_traced(void)
{
	ht_ensure_initialized();
	return ht_session_is_connected();
}

/* False also in the child of vfork, which shares the traced process's memory. */
static inline bool ht_is_traced_process(void)
{
	return ht_is_traced() && ht_syscall(SYS_getpid) == ht_session.pid;
}
