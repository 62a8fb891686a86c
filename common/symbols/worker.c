#include "common/symbols/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "common/base/seccomp_probe.h"
#include "common/proc/helper.h"
#include "common/symbols/worker_main.h"

enum {
	POLL_MS = 1000,
	/* A process is blocked if it uses no CPU time during this many polls in a row. */
	MAX_IDLE_POLLS = 10,
};

static uint64_t cpu_ns_of(pid_t pid)
{
	clockid_t clock;
	struct timespec used;
	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
		return 0;
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* Makes the calls that the parent needs for a naming process, and that filters often forbid. */
static bool try_parents_calls(void)
{
	int ends[2];
	char byte = 0;
	struct iovec part = { &byte, 1 };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	cpu_ns_of(getpid());
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
	       sendmsg(ends[0], &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 &&
	       poll(&(struct pollfd){ ends[1], POLLIN, 0 }, 1, 0) == 1 &&
	       recvmsg(ends[1], &message, MSG_DONTWAIT) == 1 && kill(getpid(), 0) == 0;
}

static _Noreturn void run_child(int fd, pid_t parent, const struct ht_symbol_search *search,
				const struct ht_rights *rights, struct ht_worker_progress *progress)
{
	ht_helper_prepare("heaptrace-names", fd);
	progress->end = HT_WORKER_KEPT_RIGHTS; /* In case a seccomp filter kills us for trying. */
	if (rights && !ht_rights_assume(rights))
		_exit(EXIT_FAILURE);
	progress->end = HT_WORKER_CRASHED;
	ht_helper_tie_to_parent(parent);
	ht_worker_serve(HT_HELPER_FD, search, progress);
}

/* Returns an error number, or 0. */
static int fork_child(struct ht_worker *worker, const struct ht_symbol_search *search,
		      const struct ht_rights *rights)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return errno;
	/* None of our signal handlers may run in the child. */
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pid_t parent = getpid(), pid = fork();
	if (pid == 0)
		run_child(ends[1], parent, search, rights, worker->progress);
	int errnum = pid < 0 ? errno : 0;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	close(ends[1]);
	if (errnum) {
		close(ends[0]);
		return errnum;
	}
	worker->pid = pid;
	worker->socket_fd = ends[0];
	return 0;
}

struct ht_error *ht_worker_start(struct ht_worker *worker, const struct ht_symbol_search *search,
				 const struct ht_rights *rights)
{
	if (!worker->generation && !ht_seccomp_allows(try_parents_calls))
		return ht_error_create("a seccomp filter or a limit forbids fork or socketpair");
	worker->progress = mmap(NULL, sizeof(*worker->progress), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (worker->progress == MAP_FAILED)
		return &ht_no_memory;
	int errnum = fork_child(worker, search, rights);
	if (errnum) {
		munmap(worker->progress, sizeof(*worker->progress));
		return ht_error_create("%s%s", strerror(errnum),
				       errnum == EAGAIN ? "; is ulimit -u too low?" : "");
	}
	worker->generation++;
	worker->module_count = 0;
	worker->may_download = search->use_debuginfod;
	worker->is_blocked = false;
	return NULL;
}

struct ht_worker_usage ht_worker_usage(const struct ht_worker *worker)
{
	struct ht_worker_usage usage = worker->earlier;
	if (worker->pid) {
		uint64_t peak = worker->progress->peak_resident_bytes;
		usage.cpu_ns += cpu_ns_of(worker->pid);
		usage.peak_resident_bytes = MAX(usage.peak_resident_bytes, peak);
	}
	return usage;
}

/* The process's end closes its socket. */
static bool has_ended(const struct ht_worker *worker, int timeout_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ worker->socket_fd, 0, 0 }, 1, timeout_ms));
}

struct ht_worker_failure ht_worker_stop(struct ht_worker *worker)
{
	if (!worker->pid)
		return (struct ht_worker_failure){ 0 };
	worker->earlier = ht_worker_usage(worker);
	/* If SIGCHLD is ignored, the id of a child that has ended may be another's by now. */
	if (waitpid(worker->pid, NULL, WNOHANG) == 0 && kill(worker->pid, SIGKILL) == 0) {
		/* Even SIGKILL does not end every wait for a file system. */
		int flags = has_ended(worker, MAX_IDLE_POLLS * POLL_MS) ? 0 : WNOHANG;
		TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, flags));
	}
	struct ht_worker_failure failure = { worker->progress->end, worker->progress->question };
	if (worker->is_blocked || failure.end > HT_WORKER_KEPT_RIGHTS)
		failure.end = HT_WORKER_BLOCKED;
	close(worker->socket_fd);
	munmap(worker->progress, sizeof(*worker->progress));
	ht_text_deinit(&worker->message);
	worker->pid = 0;
	return failure;
}

/*
 * Waits for as long as the process works, since it limits its own CPU time. Polls are counted, and
 * not seconds, so that it does no harm if both processes are stopped for a while.
 */
static bool wait_for(struct ht_worker *worker, short events)
{
	uint64_t cpu_ns = 0;
	for (unsigned idle_polls = 0; idle_polls < MAX_IDLE_POLLS;) {
		int ready = poll(&(struct pollfd){ worker->socket_fd, events, 0 }, 1, POLL_MS);
		if (ready > 0 || (ready < 0 && errno != EINTR))
			return ready > 0;
		uint64_t before = cpu_ns;
		cpu_ns = cpu_ns_of(worker->pid);
		/* The debuginfod client has timeouts of its own. */
		idle_polls = cpu_ns == before && !worker->may_download ? idle_polls + 1 : 0;
	}
	worker->is_blocked = true;
	return false;
}

static void begin_message(struct ht_worker *worker, enum ht_worker_message_kind kind,
			  const void *payload, size_t size)
{
	struct ht_worker_header header = { .kind = kind };
	worker->message.length = 0;
	ht_text_append(&worker->message, (const char *)&header, sizeof(header));
	ht_text_append(&worker->message, payload, size);
}

/* A copy of fd goes with it, unless that is -1. */
static bool send_message(struct ht_worker *worker, int fd)
{
	if (worker->message.failed)
		return false;
	uint32_t size = (uint32_t)(worker->message.length - sizeof(struct ht_worker_header));
	memcpy(worker->message.bytes + offsetof(struct ht_worker_header, size), &size,
	       sizeof(size));
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = { .bytes = { 0 } };
	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));

	for (struct iovec rest = { worker->message.bytes, worker->message.length }; rest.iov_len;) {
		struct msghdr message = { .msg_iov = &rest,
					  .msg_iovlen = 1,
					  .msg_control = fd < 0 ? NULL : &control,
					  .msg_controllen = fd < 0 ? 0 : sizeof(control) };
		ssize_t count = sendmsg(worker->socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (count > 0) {
			rest = (struct iovec){ (char *)rest.iov_base + count,
					       rest.iov_len - (size_t)count };
			fd = -1;
		} else if (errno == ETOOMANYREFS && fd >= 0) {
			fd = -1; /* The process will look for the file by its path. */
		} else if (errno != EAGAIN || !wait_for(worker, POLLOUT)) {
			return false;
		}
	}
	return true;
}

static bool receive_all(struct ht_worker *worker, void *bytes, size_t size)
{
	for (struct iovec rest = { bytes, size }; rest.iov_len;) {
		struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
		ssize_t count = recvmsg(worker->socket_fd, &message, MSG_DONTWAIT);
		if (count > 0)
			rest = (struct iovec){ (char *)rest.iov_base + count,
					       rest.iov_len - (size_t)count };
		else if (count == 0 || errno != EAGAIN || !wait_for(worker, POLLIN))
			return false;
	}
	return true;
}

bool ht_worker_load(struct ht_worker *worker, struct ht_module *module)
{
	if (module->worker == worker->generation)
		return true;
	module->worker = worker->generation;
	module->number = worker->module_count++;
	const struct ht_module_info *info = &module->info;
	struct ht_worker_module fields = { *info, module->depth };
	begin_message(worker, HT_WORKER_LOAD, &fields, sizeof(fields));
	if (info->build_id_size)
		ht_text_append(&worker->message, (const char *)info->build_id, info->build_id_size);
	ht_text_append(&worker->message, info->path, strlen(info->path) + 1);
	return send_message(worker, info->fd);
}

bool ht_worker_unload(struct ht_worker *worker, const struct ht_module *module)
{
	if (!worker->pid || module->worker != worker->generation)
		return true;
	begin_message(worker, HT_WORKER_UNLOAD, &module->number, sizeof(module->number));
	return send_message(worker, -1);
}

bool ht_worker_ask(struct ht_worker *worker, const struct ht_worker_question *questions,
		   size_t count, struct ht_text *reply)
{
	struct ht_worker_header header;
	reply->length = 0;
	begin_message(worker, HT_WORKER_NAME, questions, count * sizeof(*questions));
	if (!send_message(worker, -1) || !receive_all(worker, &header, sizeof(header)) ||
	    !header.size || header.size > HT_MAX_REPLY_BYTES ||
	    !ht_text_reserve(reply, header.size) || !receive_all(worker, reply->bytes, header.size))
		return false;
	reply->length = header.size;
	return true;
}
