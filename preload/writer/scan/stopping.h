/*
 * Holds the program's threads still, with ptrace. No signal is sent, and interrupted system calls
 * are restarted. If the writer dies meanwhile, the kernel lets the threads go.
 */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"
#include "common/proc/thread_stop.h"
#include "preload/writer/base/process.h"

struct ht_stopped_thread {
	int32_t tid;
	int pending_signal; /* The one that it was about to take, or 0. */
	bool is_in_system_call;
	bool may_be_cut_short; /* That call has returned a count, which the stop may have lowered.
				*/
	uint64_t instruction_pointer;
	uint64_t stack_pointer; /* The lowest address that it may be using. */
	uint64_t thread_pointer;
};

/* Set the first three members, and zero the rest. */
struct ht_thread_stopper {
	const struct ht_traced_process *process;
	struct ht_control *control;
	int32_t pid;

	/*
	 * Set at the program's exit. A thread whose read or write may have been cut short then
	 * stays stopped until the process is gone, so that it never notices.
	 */
	bool holds_interrupted;

	HT_ARRAY(struct ht_stopped_thread) stopped;
	/* Seized, but not stopped. They must be let go when they stop, or reaped when they end. */
	HT_ARRAY(struct ht_thread_stop) stragglers;
	bool has_tried_ptrace;
	bool may_use_ptrace;
};

struct ht_stop_request {
	int32_t spared; /* A thread that is not to be stopped, or 0. */
	bool includes_leader;
	uint64_t deadline_ns;
};

/*
 * Stops the threads that are running. Some may stay stopped after an error, and *must_retry then
 * tells whether it may pass once they have all run on.
 */
struct ht_error *ht_stop_threads(struct ht_thread_stopper *stopper, struct ht_stop_request request,
				 bool *must_retry);
void ht_release_leader(struct ht_thread_stopper *stopper);
/* The last thread takes its place in `stopped`, unless it is held. */
void ht_release_thread(struct ht_thread_stopper *stopper, size_t index);
/* Call it again from time to time, for the stragglers. */
void ht_release_threads(struct ht_thread_stopper *stopper);

enum {
	HT_MAX_REGISTER_WORDS = 2048
};

/* Stores a stopped thread's general and vector registers. Returns how many words, or 0. */
size_t ht_read_registers(int32_t tid, uintptr_t words[static HT_MAX_REGISTER_WORDS]);
