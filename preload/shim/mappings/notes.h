/* Publishes a note for each call that changes the address space; see struct ht_page_note. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/state.h"

/* Unlike ht_is_traced(), this never initializes the process, since malloc may hold a lock. */
bool ht_pages_are_recorded(void);

/* The loader, which maps without our hooks, is loading a file for this caller. */
void ht_pages_on_load(ht_caller caller);

/* One call, from before the kernel sees it until its note is published. */
struct ht_page_call {
	struct ht_page_note note;
	uint32_t turn;
	bool is_recorded;
};

/* The note's action, start and size describe what is asked for. Both leave errno alone. */
void ht_page_call_begin(struct ht_page_call *call);
void ht_page_call_end(struct ht_page_call *call, bool succeeded, ht_caller caller);
