#include "preload/launcher/attach/thread_search.h"

#include <errno.h>
#include <string.h>

#include "common/base/index_map.h"
#include "preload/launcher/attach/safe_point.h"
#include "preload/launcher/base/clock.h"

enum {
	/* How long one view of the address space is taken to be current. */
	SPACE_LIFE_MS = 200,
	/* For this long we leave alone the threads whose transfer a stop would cut short. */
	AVOID_TRANSFERS_MS = 2000,
	/* The least time between two stops of a thread whose timeout each stop restarts. */
	AVOID_TIMEOUTS_MS = 2000,
	PAUSE_US = 100
};

struct thread_search {
	const struct ht_target *target;
	struct ht_address_space *space;
	struct ht_tracee *tracee;
	uint64_t start_ms;
	bool has_found;
	const char *failure;		   /* What to report if the time runs out. */
	struct ht_index_map skip_until_ms; /* By thread id; counted from start_ms. */
};

static struct ht_error *try_thread(struct thread_search *search,
				   struct ht_safe_point_checker *checker, pid_t tid)
{
	uint32_t elapsed_ms = (uint32_t)(ht_now_ms() - search->start_ms);
	if (elapsed_ms < ht_index_map_get(&search->skip_until_ms, (uint64_t)tid))
		return NULL;
	char state = ht_target_thread_state(search->target, tid);
	if (state == 'T')
		search->failure = "it is stopped; continue it with kill -CONT";
	if (!strchr("RS", state) ||
	    (elapsed_ms < AVOID_TRANSFERS_MS &&
	     ht_thread_is_in_long_transfer(search->target->directory,
					   ht_thread_file(tid, "syscall").path)))
		return NULL;
	/*
	 * A sleeping thread need not be disturbed while the loader is busy. A running one may be
	 * the lock's holder, and may have released it by the time it stops.
	 */
	if (state == 'S' && ht_loader_is_busy(checker)) {
		search->failure = "it stayed inside the loader, as in a library's constructor; "
				  "try again later";
		return NULL;
	}

	int errnum = ht_tracee_stop(search->tracee, search->space, tid);
	if (errnum == EAGAIN ||
	    (errnum && strchr("ZX", ht_target_thread_state(search->target, tid))))
		return NULL;
	if (errnum)
		return ht_target_explain_refusal(search->target, tid, errnum);
	search->has_found = ht_is_at_safe_point(checker, search->tracee);
	if (search->has_found)
		return NULL;
	ht_tracee_release(search->tracee);
	/* Each stop restarts such a call's timeout, which would never expire if we kept on. */
	const struct ht_thread_stop *stop = &search->tracee->stop;
	if (stop->result == -HT_ERESTARTNOHAND && ht_syscall_needs_restarting(stop->call.number) &&
	    !ht_index_map_put(&search->skip_until_ms, (uint64_t)tid,
			      elapsed_ms + AVOID_TIMEOUTS_MS))
		return &ht_no_memory;
	search->failure = "no thread of it came out of the C library, the allocator, signal "
			  "handlers and coroutines; try again, or start it with heaptrace "
			  "--paused --signal USR2";
	return NULL;
}

/* Tries the threads in turn, until the view of the address space is too old. */
static struct ht_error *try_threads(struct thread_search *search, struct ht_thread_ids ids)
{
	struct ht_safe_point_checker *checker = ht_safe_point_checker_create(search->space);
	struct ht_error *error = checker ? NULL : &ht_no_memory;
	uint64_t until_ms = ht_now_ms() + SPACE_LIFE_MS;
	while (!error && !search->has_found && ht_now_ms() < until_ms) {
		for (size_t i = 0; i < ids.count && !error && !search->has_found; i++)
			error = try_thread(search, checker, ids.items[i]);
		if (!search->has_found)
			usleep(PAUSE_US);
	}
	ht_safe_point_checker_destroy(checker);
	return error;
}

static struct ht_error *search_for(struct thread_search *search, unsigned timeout_ms)
{
	for (;;) {
		struct ht_thread_ids ids = ht_target_threads(search->target);
		HT_AUTO_FREE pid_t *owned = ids.items;
		if (!ids.count)
			return ht_error_create("it has ended");
		struct ht_error *unreadable =
			ht_address_space_init(search->space, search->target, owned[0]);
		struct ht_error *error = unreadable ? NULL : try_threads(search, ids);
		if (search->has_found)
			return NULL;
		ht_address_space_deinit(search->space);
		if (error)
			return error;
		if (ht_now_ms() - search->start_ms >= timeout_ms)
			return unreadable ? unreadable : ht_error_create("%s", search->failure);
		ht_error_destroy(unreadable);
		usleep(10 * PAUSE_US);
	}
}

struct ht_error *ht_stop_safe_thread(const struct ht_target *target, unsigned timeout_ms,
				     struct ht_address_space *space, struct ht_tracee *tracee)
{
	struct thread_search search = {
		target, space, tracee, ht_now_ms(),
		.failure = "none of its threads can be interrupted; try again later"
	};
	struct ht_error *error = search_for(&search, timeout_ms);
	ht_index_map_deinit(&search.skip_until_ms);
	return error;
}
