/* Turns ordered events into `+` and `-` lines. */
#pragma once

#include "preload/writer/writer.h"

/* Skips the gaps among events, and leaves only gaps. Returns how many it wrote. */
size_t ht_write_events(struct ht_writer *writer, struct ht_decoded_event *events, size_t count);

/* The totals so far; estimates, in a sampled recording. */
struct ht_totals ht_writer_totals(const struct ht_writer *writer);
