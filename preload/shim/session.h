/* A session is one recording: from starting its writer until the program ends or the writer does.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/state.h"

struct ht_program {
	int argc;
	char **argv;
};

/*
 * Call within the shim's scope, with the settings read. `run` is the run marker's. Returns NULL, or
 * why the program has to run untraced.
 */
const char *ht_session_start(struct ht_program program, enum ht_role role, const char *run);
/* The same for the launcher, which starts the writer. Such a session can be followed by others. */
const char *ht_session_attach(struct ht_program program);
/* Ends such a session, if there is one, without waiting for any thread. */
void ht_session_detach(void);
/* Ends the session for good, with one line if reason is not NULL. */
void ht_session_give_up(const char *reason);
/* Follows a forked child, or leaves it untraced. just_forked: nothing has run since the fork. */
void ht_session_continue_in_child(bool just_forked);
/* Waits until the file is complete. Recording goes on. */
void ht_session_finish(void);

/* While paused, allocations are not recorded; releases still are. Safe in a signal handler. */
void ht_session_set_paused(bool paused);
bool ht_session_is_paused(void);

/* These settle the process first, so ht_control may be used if they say that it is traced. */
bool ht_session_is_running(void);
bool ht_session_is_own_process(void);	  /* Running, and not in the child of vfork. */
enum ht_mode ht_session_alloc_mode(void); /* ALL, SAMPLE or OFF; it waits out a HOLD. */
enum ht_mode ht_session_release_mode(void);

/* Whether there is a writer to talk to, even if the session is only starting. */
bool ht_session_is_connected(void);
/* Returns false, having given up, if the writer is gone. */
bool ht_session_check_writer(void);

bool ht_session_is_attached(void);
uint32_t ht_session_number(void);
int32_t ht_session_pid(void);
const char *ht_session_run(void);
const char *ht_session_executable(void);
/* Whether the loader's calls to malloc and free reach our hooks. */
bool ht_session_sees_loader(void);
