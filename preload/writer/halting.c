#include "preload/writer/halting.h"

#include "preload/writer/base/clock.h"

enum {
	RUN_ON_NS = 30000,
	/* A thread may be waiting for a lock that a stopped one holds, so at times all run on. */
	ROUNDS_TO_RELEASE_ALL = 16
};

/* Within realloc, a block's contents may be at an address that we have not been told yet. */
static bool may_be_moving_block(const struct ht_thread_stopper *stopper,
				struct ht_writer_stages *stages,
				const struct ht_stopped_thread *thread)
{
	for (size_t i = 0; i < stages->heap.resizes.count; i++) {
		const struct ht_running_thread *resizer = ht_threads_find(
			&stages->memory.threads, stages->heap.resizes.items[i].thread);
		if (!resizer || resizer->identity.tid == (uint32_t)thread->tid)
			return true;
	}
	const struct ht_start *start = &stages->start;
	bool is_in_shim = thread->instruction_pointer - start->shim_start <
			  start->shim_end - start->shim_start;
	return stopper->control->scan.hints.reports_moves_early &&
	       (!thread->is_in_system_call || is_in_shim);
}

/* Returns whether there were any. */
static bool release_moving_threads(struct ht_thread_stopper *stopper,
				   struct ht_writer_stages *stages)
{
	bool has_found = false;
	for (size_t i = stopper->stopped.count; i--;) {
		if (may_be_moving_block(stopper, stages, &stopper->stopped.items[i])) {
			has_found = true;
			ht_release_thread(stopper, i);
		}
	}
	return has_found;
}

/* Sets *must_retry if the error may pass once some threads have run on. */
static struct ht_error *try_halting(struct ht_thread_stopper *stopper,
				    struct ht_writer_stages *stages, struct ht_stop_request request,
				    bool *must_retry)
{
	struct ht_error *error = ht_stop_threads(stopper, request, must_retry);
	ht_drain_stages(stages, stopper->process);
	if (error) {
		ht_release_threads(stopper);
		return error;
	}
	*must_retry = release_moving_threads(stopper, stages);
	if (!*must_retry && (!request.includes_leader || !stages->heap.resizes.count))
		return NULL;
	return ht_error_create(
		stopper->control->scan.hints.reports_moves_early
			? "with jemalloc's hooks, a scan needs the other threads to be idle"
			: "a thread has stayed inside realloc");
}

/*
 * The kernel gives a process's signals to its main thread, the leader, unless that is stopped. So
 * the leader is the last to stop, and no other thread takes a signal that was not meant for it.
 */
struct ht_error *ht_halt_program(struct ht_thread_stopper *stopper, struct ht_writer_stages *stages,
				 int32_t caller, uint64_t deadline_ns)
{
	struct ht_stop_request request = { caller, false, deadline_ns };
	for (unsigned retries = 0;;) {
		bool must_retry = false;
		struct ht_error *error = try_halting(stopper, stages, request, &must_retry);
		if (!error && request.includes_leader)
			return NULL;
		request.includes_leader = !error;
		if (!error)
			continue;
		if (!must_retry || ht_now_ns() > deadline_ns)
			return error;
		ht_error_destroy(error);
		if (++retries % ROUNDS_TO_RELEASE_ALL == 0)
			ht_release_threads(stopper);
		else
			ht_release_leader(stopper);
		nanosleep(&(struct timespec){ 0, RUN_ON_NS }, NULL);
	}
}
