#include "preload/writer/scan/stopping.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/base/index_map.h"
#include "common/base/seccomp_probe.h"
#include "common/proc/status.h"
#include "preload/writer/base/clock.h"
#include "preload/writer/base/futex.h"

#ifdef __x86_64__
#include "common/proc/ptrace_stops.h"
#endif

#define CANNOT_STOP "the program's threads cannot be stopped, because "

enum {
	POLL_NS = 20000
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

#ifdef __x86_64__
static const bool is_supported = true;

static bool describe_stop(struct ht_stopped_thread *thread, int wait_status)
{
	const uint64_t red_zone = 128;
	struct user_regs_struct registers;
	thread->pending_signal = ht_is_event_stop(wait_status) ? 0 : WSTOPSIG(wait_status);
	if (ptrace(PTRACE_GETREGS, thread->tid, 0, &registers) != 0)
		return false;
	ht_tracee_keep_call(thread->tid, &registers);
	thread->is_in_system_call = (long)registers.orig_rax >= 0;
	thread->instruction_pointer = registers.rip;
	thread->stack_pointer = registers.rsp - red_zone;
	thread->thread_pointer = registers.fs_base;
	return true;
}

static bool would_be_cut_short(const struct ht_thread_stopper *stopper, int32_t tid)
{
	return ht_thread_is_in_long_transfer(stopper->process->proc_fd,
					     path_of(tid, "syscall").text);
}
#else
/* There, a call that a stop has interrupted cannot be restarted in the same way. */
static const bool is_supported = false;
#define describe_stop(thread, wait_status) false
#define would_be_cut_short(stopper, tid) false
#endif

size_t ht_read_registers(int32_t tid, uintptr_t words[static HT_MAX_REGISTER_WORDS])
{
	static const long sets[] = { NT_PRSTATUS, NT_X86_XSTATE };
	size_t count = 0;
	for (size_t i = 0; i < HT_COUNT(sets); i++) {
		struct iovec room = { words + count,
				      (HT_MAX_REGISTER_WORDS - count) * sizeof(*words) };
		if (ptrace(PTRACE_GETREGSET, tid, sets[i], &room) != 0)
			return 0;
		count += room.iov_len / sizeof(*words);
	}
	return count;
}

/* A thread that was stopped in a sleep goes on with restart_syscall. */
static bool try_calls(void)
{
	syscall(SYS_restart_syscall);
	waitpid(-1, NULL, WNOHANG);
	return ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) != 0 && errno == ESRCH;
}

static struct ht_error *check_means(struct ht_thread_stopper *stopper)
{
	if (!is_supported)
		return ht_error_create(CANNOT_STOP
				       "heaptrace can do that only on x86-64; join them "
				       "before the scan");
	if (!stopper->has_tried_ptrace)
		stopper->may_use_ptrace = ht_seccomp_allows(try_calls);
	stopper->has_tried_ptrace = true;
	if (!stopper->may_use_ptrace)
		return ht_error_create(CANNOT_STOP "a seccomp filter forbids ptrace; allow it");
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

static struct ht_error *list_running(const struct ht_thread_stopper *stopper, int32_t spared,
				     struct thread_list *running)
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
		if (tid && tid != spared && !ht_index_map_get(&stopped, (uint64_t)tid) &&
		    (tid != stopper->pid || !has_ended(stopper, tid)))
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
		struct ht_stopped_thread thread = { .tid = stopper->stragglers.items[i] };
		int status;
		pid_t result = waitpid(thread.tid, &status, __WALL | WNOHANG);
		if (result < 0 || (result && !WIFSTOPPED(status)))
			continue;
		if (result && describe_stop(&thread, status))
			stopper->stopped.items[stopper->stopped.count++] = thread;
		else
			stopper->stragglers.items[left++] = thread.tid;
	}
	stopper->stragglers.count = left;
}

static bool is_straggler(const struct ht_thread_stopper *stopper, int32_t tid)
{
	for (size_t i = 0; i < stopper->stragglers.count; i++)
		if (stopper->stragglers.items[i] == tid)
			return true;
	return false;
}

static struct ht_error *seize(struct ht_thread_stopper *stopper, const struct thread_list *running)
{
	/* From here on, a thread can move between the two lists without any allocation. */
	size_t most = stopper->stopped.count + stopper->stragglers.count + running->count;
	if (!ht_array_reserve(&stopper->stopped, most) ||
	    !ht_array_reserve(&stopper->stragglers, most))
		return &ht_no_memory;

	struct ht_error *error = NULL;
	stopper->control->scan.is_stopping = true;
	if (stopper->control->ending == HT_ENDING_EXEC ||
	    ht_traced_process_is_gone(stopper->process))
		error = ht_error_create("the program has ended, or is calling exec");
	for (size_t i = 0; !error && i < running->count; i++) {
		int32_t tid = running->items[i];
		if (ptrace(PTRACE_SEIZE, tid, 0, 0) == 0) {
			ptrace(PTRACE_INTERRUPT, tid, 0, 0);
			stopper->stragglers.items[stopper->stragglers.count++] = tid;
			continue;
		}
		int errnum = errno;
		if (!has_ended(stopper, tid) && !is_straggler(stopper, tid))
			error = explain_refusal(stopper, tid, errnum);
	}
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
		if (!count || (count == 1 && stopper->stragglers.items[0] == stopper->pid &&
			       has_ended(stopper, stopper->pid)))
			return NULL;
		if (ht_now_ns() > deadline_ns)
			return ht_error_create(CANNOT_STOP "thread %" PRId32
							   " is stuck in the kernel",
					       stopper->stragglers.items[0]);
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

struct ht_error *ht_stop_threads(struct ht_thread_stopper *stopper, int32_t spared,
				 uint64_t deadline_ns, bool *must_retry)
{
	struct thread_list running = { 0 };
	struct ht_error *error;
	/* Until they have all stopped, they can start more. */
	while (!(error = list_running(stopper, spared, &running)) && running.count &&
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
	stopper->stopped.items[index] = stopper->stopped.items[--stopper->stopped.count];
	/* If it has been killed, the program's parent hears of that only after we have waited. */
	if (ptrace(PTRACE_DETACH, thread.tid, 0, (long)thread.pending_signal) != 0)
		stopper->stragglers.items[stopper->stragglers.count++] = thread.tid;
}

void ht_release_threads(struct ht_thread_stopper *stopper)
{
	collect_stops(stopper);
	while (stopper->stopped.count)
		ht_release_thread(stopper, stopper->stopped.count - 1);
}
