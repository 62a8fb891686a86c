#include "preload/writer/scan/stopping.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "common/base/index_map.h"
#include "common/base/seccomp_probe.h"
#include "common/proc/status.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/futex.h"

#define CANNOT_STOP "the program's threads cannot be stopped, because "

enum {
	POLL_NS = 20000,
	REAP_NS = 20000000,
	SIGNAL_WAIT_MS = 20
};

struct thread_path {
	char text[48];
};

static struct thread_path path_of(int32_t tid, const char *file)
{
	struct thread_path path;
	snprintf(path.text, sizeof(path.text), "task/%" PRId32 "/%s", tid, file);
	return path;
}

static bool has_ended(const struct ht_thread_stopper *stopper, int32_t tid)
{
	char state = ht_proc_stat_state(stopper->process->proc_fd, path_of(tid, "stat").text);
	return state == 'Z' || state == 'X';
}

#if HT_CAN_STOP_THREADS
static bool describe_stop(struct ht_thread_stop *stop, int wait_status,
			  struct ht_stopped_thread *ret)
{
	if (!ht_thread_has_stopped(stop, wait_status))
		return false;
	*ret = (struct ht_stopped_thread){
		.tid = stop->tid,
		.pending_signal = (int)ht_signal_to_deliver(wait_status),
		.is_in_system_call = stop->call.number != HT_NO_CALL,
		.may_be_cut_short = stop->result > 0,
		.instruction_pointer = HT_PC_OF(stop->registers),
		.stack_pointer = HT_SP_OF(stop->registers) - HT_RED_ZONE,
		.thread_pointer = stop->thread_pointer,
	};
	return true;
}

static bool would_be_cut_short(const struct ht_thread_stopper *stopper, int32_t tid)
{
	return !stopper->holds_interrupted &&
	       ht_thread_is_in_long_transfer(stopper->process->proc_fd,
					     path_of(tid, "syscall").text);
}

size_t ht_read_registers(int32_t tid, uintptr_t words[static HT_MAX_REGISTER_WORDS])
{
	static const long sets[] = {
		NT_PRSTATUS,
#ifdef __x86_64__
		NT_X86_XSTATE,
#else
		NT_PRFPREG, NT_ARM_SVE, /* Not every processor has it. */
#endif
	};
	size_t count = 0;
	for (size_t i = 0; i < HT_COUNT(sets); i++) {
		size_t room = (HT_MAX_REGISTER_WORDS - count) * sizeof(*words);
		size_t size = ht_get_registers(tid, sets[i], words + count, room);
		if (!size && sets[i] != NT_ARM_SVE)
			return 0;
		count += size / sizeof(*words);
	}
	return count;
}
#else
#define ht_thread_interrupt(stop, tid) false
#define describe_stop(stop, wait_status, ret) false
#define would_be_cut_short(stopper, tid) false

size_t ht_read_registers(int32_t tid, uintptr_t words[static HT_MAX_REGISTER_WORDS])
{
	(void)tid, (void)words;
	return 0;
}
#endif

/* A thread that was stopped in a sleep goes on with restart_syscall. */
static bool try_calls(void)
{
	syscall(SYS_restart_syscall);
	waitpid(-1, NULL, WNOHANG);
	waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG);
	return ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) != 0 && errno == ESRCH;
}

static struct ht_error *check_means(struct ht_thread_stopper *stopper)
{
	if (!HT_CAN_STOP_THREADS)
		return ht_error_create(CANNOT_STOP
				       "heaptrace can do that only on x86-64 and arm64; "
				       "join them before the scan");
	if (!stopper->has_tried_ptrace)
		stopper->may_use_ptrace = ht_seccomp_allows(try_calls);
	stopper->has_tried_ptrace = true;
	if (!stopper->may_use_ptrace)
		return ht_error_create(CANNOT_STOP "a seccomp filter is in the way; allow ptrace, "
						   "restart_syscall and waitid");
	if (ht_proc_status_read(stopper->process->proc_fd, "status").process != stopper->pid)
		return ht_error_create(CANNOT_STOP "/proc is that of another PID namespace; mount "
						   "the right one");
	return NULL;
}

static struct ht_error *explain_refusal(const struct ht_thread_stopper *stopper, int32_t tid,
					int errnum)
{
	if (ht_proc_status_read(stopper->process->proc_fd, path_of(tid, "status").text).tracer)
		return ht_error_create(CANNOT_STOP "a debugger has them; run it without one");
	return ht_error_create(CANNOT_STOP "ptrace is refused (%s); see kernel.yama.ptrace_scope",
			       strerror(errnum));
}

/* Its own filter might kill the thread for restart_syscall. */
static bool has_own_filter(const struct ht_thread_stopper *stopper, int32_t tid,
			   const struct ht_proc_status *ours)
{
	struct ht_proc_status theirs =
		ht_proc_status_read(stopper->process->proc_fd, path_of(tid, "status").text);
	return theirs.seccomp_mode > 0 &&
	       (theirs.seccomp_mode != ours->seccomp_mode || !theirs.seccomp_filters ||
		theirs.seccomp_filters != ours->seccomp_filters);
}

struct thread_list {
	int32_t *items;
	size_t count;
	size_t capacity;
};

static struct ht_error *list_running(const struct ht_thread_stopper *stopper,
				     struct ht_stop_request request, struct thread_list *running)
{
	int fd = openat(stopper->process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory)
		return ht_error_from_errno(errno,
					   "the program's threads cannot be listed in /proc");
	struct ht_index_map stopped = { 0 };
	bool has_memory = true;
	for (size_t i = 0; i < stopper->stopped.count; i++)
		has_memory &=
			ht_index_map_put(&stopped, (uint64_t)stopper->stopped.items[i].tid, 1);
	running->count = 0;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		int32_t tid = (int32_t)strtol(entry->d_name, NULL, 10);
		if (tid && tid != request.spared && !ht_index_map_get(&stopped, (uint64_t)tid) &&
		    (tid != stopper->pid || (request.includes_leader && !has_ended(stopper, tid))))
			has_memory &= ht_array_push(running, tid);
	}
	closedir(directory);
	ht_index_map_deinit(&stopped);
	return has_memory ? NULL : &ht_no_memory;
}

/* Moves the stragglers that have stopped to `stopped`, and drops those that have been reaped. */
static void collect_stops(struct ht_thread_stopper *stopper)
{
	size_t left = 0;
	for (size_t i = 0; i < stopper->stragglers.count; i++) {
		struct ht_thread_stop *stop = &stopper->stragglers.items[i];
		struct ht_stopped_thread thread;
		int status;
		pid_t result = waitpid(stop->tid, &status, __WALL | WNOHANG);
		if (result < 0 || (result && !WIFSTOPPED(status)))
			continue;
		if (result && describe_stop(stop, status, &thread))
			stopper->stopped.items[stopper->stopped.count++] = thread;
		else
			stopper->stragglers.items[left++] = *stop;
	}
	stopper->stragglers.count = left;
}

static bool is_straggler(const struct ht_thread_stopper *stopper, int32_t tid)
{
	for (size_t i = 0; i < stopper->stragglers.count; i++)
		if (stopper->stragglers.items[i].tid == tid)
			return true;
	return false;
}

/*
 * PTRACE_SEIZE waits for an exec, which in turn waits for us to reap the threads that it has
 * killed. No signal ends that wait, so a second thread of ours does the reaping.
 */
struct zombie_reaper {
	struct thread_list tids;
	_Atomic uint32_t is_done; /* A futex. */
};

static void *reap_zombies(void *argument)
{
	struct zombie_reaper *reaper = argument;
	while (ht_futex_wait(&reaper->is_done, false, REAP_NS), !reaper->is_done) {
		for (size_t i = 0; i < reaper->tids.count; i++) {
			/* A tracer hears of stops too, and those must stay for collect_stops(). */
			siginfo_t state = { 0 };
			id_t tid = (id_t)reaper->tids.items[i];
			if (waitid(P_PID, tid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
			    (state.si_code == CLD_EXITED || state.si_code == CLD_KILLED ||
			     state.si_code == CLD_DUMPED))
				waitpid((pid_t)tid, NULL, WNOHANG | __WALL);
		}
	}
	return NULL;
}

static struct ht_error *seize_each(struct ht_thread_stopper *stopper,
				   const struct thread_list *running)
{
	for (size_t i = 0; i < running->count; i++) {
		int32_t tid = running->items[i];
		if (ht_thread_interrupt(&stopper->stragglers.items[stopper->stragglers.count],
					tid)) {
			stopper->stragglers.count++;
			continue;
		}
		int errnum = errno;
		if (!has_ended(stopper, tid) && !is_straggler(stopper, tid))
			return explain_refusal(stopper, tid, errnum);
	}
	return NULL;
}

static struct ht_error *seize_with_reaper(struct ht_thread_stopper *stopper,
					  const struct thread_list *running)
{
	struct zombie_reaper reaper = { 0 };
	bool has_memory = true;
	for (size_t i = 0; i < running->count; i++)
		has_memory &= ht_array_push(&reaper.tids, running->items[i]);
	for (size_t i = 0; i < stopper->stopped.count; i++)
		has_memory &= ht_array_push(&reaper.tids, stopper->stopped.items[i].tid);
	for (size_t i = 0; i < stopper->stragglers.count; i++)
		has_memory &= ht_array_push(&reaper.tids, stopper->stragglers.items[i].tid);
	pthread_t thread;
	int errnum = has_memory ? pthread_create(&thread, NULL, reap_zombies, &reaper) : ENOMEM;
	struct ht_error *error =
		errnum ? ht_error_from_errno(errnum, "the writer cannot start a thread for it")
		       : seize_each(stopper, running);
	reaper.is_done = true;
	ht_futex_wake(&reaper.is_done);
	if (!errnum)
		pthread_join(thread, NULL);
	free(reaper.tids.items);
	return error;
}

static struct ht_error *seize(struct ht_thread_stopper *stopper, const struct thread_list *running)
{
	/* From here on, a thread can move between the two lists without any allocation. */
	size_t most = stopper->stopped.count + stopper->stragglers.count + running->count;
	if (!ht_array_reserve(&stopper->stopped, most) ||
	    !ht_array_reserve(&stopper->stragglers, most))
		return &ht_no_memory;

	stopper->control->scan.is_stopping = true;
	struct ht_error *error =
		stopper->control->ending == HT_ENDING_EXEC ||
				ht_traced_process_is_gone(stopper->process)
			? ht_error_create("the program has ended, or is calling exec")
			: seize_with_reaper(stopper, running);
	stopper->control->scan.is_stopping = false;
	ht_futex_wake(&stopper->control->scan.is_stopping);
	return error;
}

/* A main thread that has ended cannot be reaped before the others. */
static struct ht_error *await_stops(struct ht_thread_stopper *stopper, uint64_t deadline_ns)
{
	for (;;) {
		collect_stops(stopper);
		size_t count = stopper->stragglers.count;
		if (!count || (count == 1 && stopper->stragglers.items[0].tid == stopper->pid &&
			       has_ended(stopper, stopper->pid)))
			return NULL;
		if (ht_now_ns() > deadline_ns)
			return ht_error_create(CANNOT_STOP "thread %" PRId32
							   " is stuck in the kernel",
					       stopper->stragglers.items[0].tid);
		nanosleep(&(struct timespec){ 0, POLL_NS }, NULL);
	}
}

static struct ht_error *stop_listed(struct ht_thread_stopper *stopper,
				    const struct thread_list *running, uint64_t deadline_ns,
				    bool *must_retry)
{
	struct ht_error *error = check_means(stopper);
	struct ht_proc_status ours = ht_proc_status_read(AT_FDCWD, "/proc/self/status");
	for (size_t i = 0; !error && i < running->count; i++) {
		int32_t tid = running->items[i];
		*must_retry = would_be_cut_short(stopper, tid);
		if (*must_retry)
			error = ht_error_create(CANNOT_STOP "thread %" PRId32
							    " waits in a long read "
							    "or write, which would be cut short",
						tid);
		else if (has_own_filter(stopper, tid, &ours))
			error = ht_error_create(CANNOT_STOP
						"the program's seccomp filter might kill "
						"it for that; turn the filter off");
	}
	if (!error)
		error = seize(stopper, running);
	return error ? error : await_stops(stopper, deadline_ns);
}

struct ht_error *ht_stop_threads(struct ht_thread_stopper *stopper, struct ht_stop_request request,
				 bool *must_retry)
{
	uint64_t deadline_ns = request.deadline_ns;
	struct thread_list running = { 0 };
	struct ht_error *error;
	/* Until they have all stopped, they can start more. */
	while (!(error = list_running(stopper, request, &running)) && running.count &&
	       !(error = stop_listed(stopper, &running, deadline_ns, must_retry))) {
		if (ht_now_ns() <= deadline_ns + HT_NS_PER_MS * UINT64_C(1000))
			continue;
		error = ht_error_create(CANNOT_STOP "they keep starting or ending");
		break;
	}
	free(running.items);
	return error;
}

void ht_release_thread(struct ht_thread_stopper *stopper, size_t index)
{
	struct ht_stopped_thread thread = stopper->stopped.items[index];
	if (thread.may_be_cut_short && stopper->holds_interrupted)
		return;
	stopper->stopped.items[index] = stopper->stopped.items[--stopper->stopped.count];
	/* If it has been killed, the program's parent hears of that only after we have waited. */
	if (ptrace(PTRACE_DETACH, thread.tid, 0, (long)thread.pending_signal) != 0)
		stopper->stragglers.items[stopper->stragglers.count++] =
			(struct ht_thread_stop){ .tid = thread.tid };
}

void ht_release_leader(struct ht_thread_stopper *stopper)
{
	for (size_t i = stopper->stopped.count; i--;)
		if (stopper->stopped.items[i].tid == stopper->pid)
			ht_release_thread(stopper, i);
}

/* Any thread that runs would take them. One that every thread blocks stays pending. */
static void let_leader_take_signals(const struct ht_thread_stopper *stopper)
{
	uint64_t deadline_ns = ht_now_ns() + (uint64_t)SIGNAL_WAIT_MS * HT_NS_PER_MS;
	while (ht_proc_status_read(stopper->process->proc_fd, "status").has_shared_signals &&
	       ht_now_ns() < deadline_ns)
		nanosleep(&(struct timespec){ 0, POLL_NS }, NULL);
}

void ht_release_threads(struct ht_thread_stopper *stopper)
{
	collect_stops(stopper);
	ht_release_leader(stopper);
	if (stopper->stopped.count && !stopper->holds_interrupted)
		let_leader_take_signals(stopper);
	for (size_t i = stopper->stopped.count; i--;)
		ht_release_thread(stopper, i);
}
