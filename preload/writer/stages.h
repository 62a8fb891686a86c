/*
 * The writer's parts, each with its own state. Only stages.c, which connects them, and the main
 * loop see them all. All of it belongs to the main thread, except during a drain (pipeline.h), and
 * for a residency reading while it is being taken.
 *
 *   rings -> ingest -> dispatcher -+-> heap ---+-> output -> file
 *                                  +-> memory -+
 */
#pragma once

#include "preload/writer/pipeline.h"

struct ht_writer_stages {
	struct ht_pipeline pipeline;
	struct ht_ingest ingest;
	struct ht_dispatcher dispatcher;
	struct ht_heap heap;
	struct ht_memory_tracker memory;
	struct ht_output output;
	struct ht_zoom zoom;
	struct ht_start start; /* A copy that the program cannot change. */
};

/* Borrows the rest, and starts no thread. The stages point to one another, and must not move. */
void ht_writer_stages_init(struct ht_writer_stages *stages, struct ht_control *control,
			   int shared_fd, const struct ht_traced_process *process);

/* Handles every event that was published before the call. Returns whether there was any. */
bool ht_drain_stages(struct ht_writer_stages *stages, const struct ht_traced_process *process);
