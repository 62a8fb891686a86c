#include "preload/launcher/attach/search.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "common/base/index_map.h"
#include "preload/launcher/attach/safe_point.h"
#include "preload/launcher/attach/syscalls.h"

enum {
	SPACE_LIFE_MS = 200,
	SPARE_TRANSFERS_MS = 2000,
	SPARE_TIMEOUTS_MS = 2000,
	PAUSE_US = 100
};

struct search {
	const struct ht_target *target;
	struct ht_space *space;
	struct ht_loan *loan;
	uint64_t start_ms;
	bool has_found;
	const char *hindrance;
	struct ht_index_map spared_until_ms; /* By thread, counted from the start. */
};

uint64_t ht_now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool is_in_long_transfer(const struct ht_target *target, pid_t tid)
{
	char text[256] = "", *at;
	HT_AUTO_CLOSE int fd = ht_target_open(target, tid, "syscall", O_RDONLY);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return false;
	long number = strtol(text, &at, 10);
	unsigned long arguments[4];
	for (size_t i = 0; i < HT_COUNT(arguments); i++)
		arguments[i] = strtoul(at, &at, 16);
	return ht_syscall_may_fall_short(number, arguments);
}

static struct ht_error *try_thread(struct search *search, struct ht_judge *judge, pid_t tid)
{
	uint32_t elapsed_ms = (uint32_t)(ht_now_ms() - search->start_ms);
	if (elapsed_ms < ht_index_map_get(&search->spared_until_ms, (uint64_t)tid))
		return NULL;
	char state = ht_target_thread_state(search->target, tid);
	if (state == 'T')
		search->hindrance = "it is stopped; continue it with kill -CONT";
	if (!strchr("RS", state) ||
	    (elapsed_ms < SPARE_TRANSFERS_MS && is_in_long_transfer(search->target, tid)))
		return NULL;
	/* A running thread may be the one that is loading, and will have moved on when it stops. */
	if (state == 'S' && ht_judge_loader_is_busy(judge)) {
		search->hindrance = "it stayed inside the loader, as in a library's constructor; "
				    "try again later";
		return NULL;
	}

	int errnum = ht_loan_stop(search->loan, search->space, tid);
	if (errnum == EAGAIN ||
	    (errnum && strchr("ZX", ht_target_thread_state(search->target, tid))))
		return NULL;
	if (errnum)
		return ht_target_explain_refusal(search->target, tid, errnum);
	search->has_found = ht_judge_is_safe(judge, search->loan);
	if (search->has_found)
		return NULL;
	ht_loan_end(search->loan);
	/* Each stop makes such a call's timeout begin again. */
	const struct user_regs_struct *registers = &search->loan->registers;
	if ((long)registers->rax == -HT_ERESTARTNOHAND &&
	    ht_syscall_needs_restarting((long)registers->orig_rax) &&
	    !ht_index_map_put(&search->spared_until_ms, (uint64_t)tid,
			      elapsed_ms + SPARE_TIMEOUTS_MS))
		return &ht_no_memory;
	search->hindrance = "no thread of it came out of the C library, the allocator, signal "
			    "handlers and coroutines; try again, or start it with heaptrace "
			    "--paused --signal USR2";
	return NULL;
}

/* Goes round the threads for as long as our view of it can be trusted to be current. */
static struct ht_error *try_threads(struct search *search, struct ht_thread_ids ids)
{
	struct ht_judge *judge = ht_judge_create(search->space);
	struct ht_error *error = judge ? NULL : &ht_no_memory;
	uint64_t until_ms = ht_now_ms() + SPACE_LIFE_MS;
	while (!error && !search->has_found && ht_now_ms() < until_ms) {
		for (size_t i = 0; i < ids.count && !error && !search->has_found; i++)
			error = try_thread(search, judge, ids.items[i]);
		if (!search->has_found)
			usleep(PAUSE_US);
	}
	ht_judge_destroy(judge);
	return error;
}

static struct ht_error *search_for(struct search *search, unsigned patience_ms)
{
	for (;;) {
		struct ht_thread_ids ids = ht_target_threads(search->target);
		HT_AUTO_FREE pid_t *owned = ids.items;
		if (!ids.count)
			return ht_error_create("it has ended");
		struct ht_error *unreadable =
			ht_space_init(search->space, search->target, owned[0]);
		struct ht_error *error = unreadable ? NULL : try_threads(search, ids);
		if (search->has_found)
			return NULL;
		ht_space_deinit(search->space);
		if (error)
			return error;
		if (ht_now_ms() - search->start_ms >= patience_ms)
			return unreadable ? unreadable : ht_error_create("%s", search->hindrance);
		ht_error_destroy(unreadable);
		usleep(10 * PAUSE_US);
	}
}

struct ht_error *ht_borrow_thread(const struct ht_target *target, unsigned patience_ms,
				  struct ht_space *space, struct ht_loan *loan)
{
	struct search search = {
		target, space, loan, ht_now_ms(),
		.hindrance = "none of its threads can be interrupted; try again later"
	};
	struct ht_error *error = search_for(&search, patience_ms);
	ht_index_map_deinit(&search.spared_until_ms);
	return error;
}
