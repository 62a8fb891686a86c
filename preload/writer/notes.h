/* Acts on notes, the rare events that carry a payload: threads, mappings, marks and messages. */
#pragma once

#include "preload/writer/memory/memory.h"

/* The payload follows the header. origin.trace is 0 for a note without a stack. */
void ht_handle_note(struct ht_memory_tracker *memory, struct ht_output *output,
		    const struct ht_note_header *header, struct ht_call_origin origin);
