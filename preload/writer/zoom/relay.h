/*
 * Plays the shim's part for a second writer: it fills that writer's rings and makes its requests.
 * If that writer ends or stalls, the relay is broken, and from then on these functions do nothing.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"
#include "preload/protocol/ring_producer.h"
#include "preload/writer/ingest/note_copies.h"

/* It is closed if it is all zeros. */
struct ht_relay {
	struct ht_control *control;
	const struct ht_control *source; /* The shim's, whose rings ours match in size. */
	void *lifeline;
	int shared_fd;
	bool is_broken;
	uint64_t next_stamp;
	HT_ARRAY(struct ht_ring_producer) rings;
};

/* The numbers are those of the program's descriptors of two empty memory files. */
struct ht_error *ht_relay_open(struct ht_relay *relay, const struct ht_control *source, int proc_fd,
			       int shared_number, int lifeline_number);
/* The second writer then completes its file. */
void ht_relay_close(struct ht_relay *relay, enum ht_ending ending);
/* Looks whether the second writer is still there. */
bool ht_relay_works(struct ht_relay *relay);

void ht_relay_event(struct ht_relay *relay, uint32_t ring, const struct ht_zoom_note *event,
		    struct ht_frames frames);
void ht_relay_note(struct ht_relay *relay, uint32_t ring, struct ht_note_header header,
		   const void *payload, struct ht_frames frames);
/* The request is one of relay->control's. This waits for the answer. */
void ht_relay_ask(struct ht_relay *relay, struct ht_request *request);
void ht_relay_finish(struct ht_relay *relay, enum ht_ending ending);
