/*
 * The first writer's part in a zoom (protocol/zoom.h). It introduces the process to the second
 * writer, as a shim does that has just been attached, and then passes on all that happens.
 */
#pragma once

#include "preload/writer/memory/memory.h"
#include "preload/writer/zoom/relay.h"

/* Set the pointers, and zero the rest. */
struct ht_zoom {
	struct ht_control *control;
	const struct ht_start *start;
	struct ht_memory_tracker *memory;

	/* What a second writer will have to be told. */
	HT_ARRAY(struct ht_module_change *) modules; /* Each ends with its name. */
	struct ht_note_copies finding_copies;
	HT_ARRAY(const struct ht_note_header *) findings; /* Of allocators. */

	bool is_on;
	struct ht_relay relay;
	HT_ARRAY(uint32_t) ring_threads;  /* Whose each ring is, as the second writer knows it. */
	struct ht_index_map own_mappings; /* The starts of the shim's that it knows of. */
	uint32_t own_taken;		  /* That of ht_pages_control, when they were last sent. */
	uint64_t lost_events;		  /* Before the zoom. */
};

/* Call these after our own recording has had the note or the change. */
void ht_zoom_note(struct ht_zoom *zoom, uint32_t ring, uint32_t thread,
		  const struct ht_note_header *note);
void ht_zoom_change_module(struct ht_zoom *zoom, const struct ht_module_change *change);

/* Call after each drain. `asked` is the value that the request had before it. */
void ht_zoom_serve(struct ht_zoom *zoom, uint32_t asked);
/* The program is exiting. This lets the second writer take a last reading. */
void ht_zoom_finish(struct ht_zoom *zoom);
void ht_zoom_stop(struct ht_zoom *zoom, enum ht_ending ending);
