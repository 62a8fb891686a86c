/* Brings the program to a halt, at a moment when the writer knows where every block's contents are.
 */
#pragma once

#include "preload/writer/scan/stopping.h"
#include "preload/writer/stages.h"

/*
 * Stops every thread but `caller`, which is 0 or waits for the writer. Some may stay stopped after
 * an error too.
 */
struct ht_error *ht_halt_program(struct ht_thread_stopper *stopper, struct ht_writer_stages *stages,
				 int32_t caller, uint64_t deadline_ns);
