/* Starts and stops sessions, by one table of steps. Call these within the shim's scope. */
#pragma once

#include "preload/shim/lifecycle/start.h"

/*
 * Runs the start steps that apply, with the settings already read. Returns NULL, or the error of
 * the first that fails. The caller must then give up or stop.
 */
const char *ht_steps_start(const struct ht_session_start *start);

/*
 * For the child of a fork: drops the parent's session, and starts one for the child if children are
 * followed. just_forked says that none of the program's code has run since the fork.
 */
void ht_steps_fork(bool just_forked);

/*
 * Ends the session, if any, and leaves the process ready for an attach. Events in progress are not
 * awaited.
 */
void ht_steps_stop(void);
