/*
 * A zoom records every call of a sampled process for a while, in a second recording.
 *
 *     shim --samples, and a note for every call--> first writer --events--> second writer
 *
 * The shim keeps its one connection, and goes on sampling. The second writer is that of any attach,
 * and takes the first for its shim.
 */
#pragma once

#include <limits.h>

#include "preload/protocol/request.h"

enum ht_zoom_action {
	HT_ZOOM_OPEN,  /* Prepare the two memory files for a second writer. */
	HT_ZOOM_BEGIN, /* That has been started, or has failed to start. */
	HT_ZOOM_END,
};

struct ht_zoom_control {
	struct ht_request request;
	uint32_t action;
	int32_t shared_fd; /* These two are descriptors of the program's. */
	int32_t lifeline_fd;
	_Atomic int32_t writer_pid; /* The second writer, while it takes events; otherwise 0. */
	/* In the second writer's control block: the first has not been asked to end the zoom. */
	_Atomic bool is_under_way;
	char error[PATH_MAX + 256]; /* The answer: empty, or why it could not be done. */
};

/* An event for the second writer. An allocation comes with a stack. */
struct ht_zoom_note {
	uint64_t kind; /* An ht_event_kind. */
	uint64_t word;
	uint64_t size;
};
