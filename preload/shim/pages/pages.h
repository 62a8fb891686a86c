/* Recording what the program does to its address space. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/state.h"

/*
 * Call within the shim's scope, in each new session. may_patch allows glibc's code to be rewritten,
 * which is safe only while no other thread can be running it; what is rewritten stays so.
 */
void ht_pages_start(bool may_patch);
/* Unlike ht_session_is_running(), this never starts a session: it may run inside malloc. */
bool ht_pages_are_recorded(void);

/* The loader, which maps without our hooks, is loading a file for this caller. */
void ht_pages_on_loader_call(ht_caller caller);

/* One call, from before the kernel sees it until its note is published. */
struct ht_page_call {
	struct ht_page_note note;
	uint32_t turn;
	bool is_recorded;
};

/* The note's action, start and size describe what is asked for. Both leave errno alone. */
void ht_page_call_begin(struct ht_page_call *call);
void ht_page_call_end(struct ht_page_call *call, bool succeeded, ht_caller caller);
