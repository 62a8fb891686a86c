/*
 * Plays the shim's part for the writer's stages: it lays out the shared memory and writes events
 * into the rings, with any stamps and in any order. Nothing depends on time.
 */
#pragma once

#include "preload/writer/stages.h"

enum {
	FAKE_LARGE_RINGS = 4, /* The first ones. */
	FAKE_RINGS = FAKE_LARGE_RINGS + 2
};

extern struct ht_control *control;
extern struct ht_ring *rings[FAKE_RINGS];
extern struct ht_writer_stages stages;

static inline uint32_t capacity_of(uint32_t ring)
{
	size_t bytes = ring < FAKE_LARGE_RINGS ? HT_LARGE_RING_BYTES : HT_SMALL_RING_BYTES;
	return ht_ring_capacity((struct ht_ring_place){ .bytes = bytes });
}

/* Sets up all of the above anew. `threads` is as in HEAPTRACE_WRITER_THREADS. */
void start_threaded_writer(struct ht_start start, const char *threads);

static inline void start_writer(struct ht_start start)
{
	start_threaded_writer(start, "1");
}

static inline bool drain(void)
{
	return ht_pipeline_drain(&stages.pipeline);
}

/* The text that has been printed since the last call. Valid until the next. */
const char *new_text(void);

/* A list of words, as two arguments: the array and its length. */
#define WORDS(...) \
	(const uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t)

/*
 * Each of these publishes one event, wrapping first if it would not fit, and raises the stamp
 * counter above its stamp. Only put_event() can make a damaged one.
 */
void put_event(uint32_t ring, uint64_t stamp, uint64_t header, const uint64_t *words, size_t count);
void put_word(uint32_t ring, uint64_t stamp, enum ht_event_kind kind, uint64_t word);
void put_allocation(uint32_t ring, uint64_t stamp, enum ht_event_kind kind, uint64_t address,
		    uint64_t size, size_t kept, const uint64_t *frames, size_t added);
void put_note(uint32_t ring, uint64_t stamp, enum ht_note_kind kind, const void *payload,
	      size_t size);

/* An ht_note_header as a word. */
uint64_t note_word(enum ht_note_kind kind, uint32_t size);

/* Publishes and drains events until the ring's head is at `position`. Returns the next stamp. */
uint64_t advance_ring(uint32_t ring, uint32_t position);
