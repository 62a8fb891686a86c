/*
 * Records the rare events, which carry a payload. These do nothing unless the session is connected.
 * They leave errno alone, and are safe in a signal handler.
 */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/shim/base/arch.h"

/* With the stack, if caller is not NULL. */
void ht_record_note(enum ht_note_kind kind, const void *payload, size_t size,
		    const ht_caller *caller);
void ht_record_text(enum ht_note_kind kind, const char *text);
/* Names the present moment. */
void ht_record_mark(const char *name);
