/* The state of the draining thread. */
#pragma once

#include "preload/protocol/protocol.h"
#include "preload/writer/live_blocks.h"
#include "preload/writer/output.h"
#include "preload/writer/process.h"
#include "preload/writer/sites.h"
#include "preload/writer/threads.h"
#include "preload/writer/totals.h"
#include "preload/writer/turns.h"

/* A block that is being resized. It is out of the live blocks, but still counts as live. */
struct ht_intent {
	uint64_t address;
	struct ht_block block;
};

/* The reading end of one ring. */
struct ht_source {
	uint32_t thread;
	uint32_t birth;
	uint32_t birth_epoch; /* `birth` is valid if this is the writer's. */
	uint32_t thread_field_size;
	char thread_field[16]; /* " THREAD", as the file has it. */

	uint32_t index;
	struct ht_ring *ring;
	const uint64_t *next;
	const uint64_t *head;
	struct ht_turn turn;
	HT_ARRAY(struct ht_intent) intents; /* A signal handler can nest them. */
	struct ht_path path;
};

/* A record whose stack has been resolved, waiting for its turn. */
struct ht_decoded_event {
	uint64_t word; /* An address, an outcome, or where a note is. */
	uint32_t site; /* For a note, its trace. */
	uint16_t source;
	uint16_t kind;
};

struct ht_writer {
	struct ht_output output;
	struct ht_sites sites;
	struct ht_totals totals;
	struct ht_totals estimates; /* Call counts in 1/65536ths; only when sampling. */
	uint32_t tick;
	uint32_t birth_epoch;
	uint32_t last_thread;
	uint32_t
		last_number; /* Of the last event's `a` if it allocated; else 0, as in heaptrack. */

	struct ht_control *control;
	int shared_fd;
	uint64_t next_stamp;
	uint64_t records_seen;
	HT_ARRAY(struct ht_source *) sources;
	HT_ARRAY(struct ht_source *) active_sources;
	HT_ARRAY(struct ht_decoded_event) late_events;
	struct ht_decoded_event *window;
	struct ht_turns turns;

	bool has_missed_releases;
	struct ht_traced_process process;
	uint64_t start_ns;
	uint64_t tick_ns;
	struct ht_index_map spawn_creators; /* By the id of a thread that has not started yet. */
	struct ht_index_map spawn_traces;
	struct ht_threads threads;
	struct ht_memory *memory;
	struct ht_live_blocks live;
};
