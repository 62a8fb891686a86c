#include "preload/launcher/attach/shim_request.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/launcher/attach/thread_search.h"
#include "preload/launcher/base/installation.h"
#include "preload/protocol/attach_request.h"
#include "preload/protocol/protocol.h"

enum {
	ANSWER_TIMEOUT_S = 60
};

_Static_assert(sizeof(struct ht_attach_request) <= HT_TRACEE_DATA_BYTES,
	       "the request must fit in the scratch area");

/* One request and its answer. */
struct shim_exchange {
	const struct ht_target *target;
	struct ht_writer_process *writer;
	struct ht_error *writer_error;
	struct ht_address_space space;
	struct ht_tracee tracee;
	struct ht_attach_request request;
};

static struct ht_error *thread_lost_error(void)
{
	return ht_error_create("it has ended, or has started another program");
}

static bool put_text(struct shim_exchange *exchange, const char *text)
{
	return ht_remote_write(exchange->space.memory, exchange->tracee.data, text,
			       strlen(text) + 1);
}

static struct ht_error *explain_load_failure(struct shim_exchange *exchange, uintptr_t dlerror_at)
{
	uintptr_t address;
	char reason[PATH_MAX] = "";
	if (!ht_tracee_call(&exchange->tracee, dlerror_at, (uintptr_t[6]){ 0 }, &address))
		return thread_lost_error();
	for (size_t i = 0; i < sizeof(reason) - 1; i++)
		if (!ht_remote_read(exchange->space.memory, address + i, reason + i, 1) ||
		    !reason[i])
			break;
	/* A second dlerror frees the message, so the program does not find it. */
	ht_tracee_call(&exchange->tracee, dlerror_at, (uintptr_t[6]){ 0 }, &address);
	return ht_error_create("it cannot load the shim: %s (install heaptrace where that process "
			       "can read it)",
			       reason);
}

static struct ht_error *load_shim(struct shim_exchange *exchange, const char *path,
				  uintptr_t *entry)
{
	const struct ht_address_space *space = &exchange->space;
	struct ht_tracee *tracee = &exchange->tracee;
	uintptr_t dlopen_at = ht_remote_elf_symbol(space->libc, "dlopen").address;
	uintptr_t dlsym_at = ht_remote_elf_symbol(space->libc, "dlsym").address;
	uintptr_t dlerror_at = ht_remote_elf_symbol(space->libc, "dlerror").address;
	if (!dlopen_at || !dlsym_at || !dlerror_at)
		return ht_error_create("its C library is older than glibc 2.34");

	uintptr_t handle;
	if (!put_text(exchange, path) ||
	    !ht_tracee_call(tracee, dlopen_at,
			    (uintptr_t[6]){ tracee->data, RTLD_NOW | RTLD_LOCAL }, &handle))
		return thread_lost_error();
	if (handle &&
	    (!put_text(exchange, HT_ATTACH_SYMBOL) ||
	     !ht_tracee_call(tracee, dlsym_at, (uintptr_t[6]){ handle, tracee->data }, entry)))
		return thread_lost_error();
	return handle && *entry ? NULL : explain_load_failure(exchange, dlerror_at);
}

/*
 * The shim passes us its two memory files as the arguments of a marked getpid. The thread stays
 * stopped at that system call until we have started the writer on them.
 */
static void watch_for_handover(void *context, const struct ht_thread_call *call)
{
	struct shim_exchange *exchange = context;
	if (call->number != SYS_getpid || call->arguments[0] != HT_ATTACH_HANDOVER ||
	    !exchange->writer || exchange->writer->pid || exchange->writer_error)
		return;
	exchange->writer_error =
		ht_writer_process_start(exchange->writer, exchange->target, exchange->space.tid,
					(int)call->arguments[1], (int)call->arguments[2]);
}

static struct ht_error *send_request(struct shim_exchange *exchange, uintptr_t entry)
{
	struct ht_attach_request *request = &exchange->request;
	struct ht_tracee *tracee = &exchange->tracee;
	uintptr_t ignored;
	request->version = HT_PROTOCOL_VERSION;
	tracee->watcher = (struct ht_syscall_watcher){ watch_for_handover, exchange };
	bool answered =
		ht_remote_write(exchange->space.memory, tracee->data, request, sizeof(*request)) &&
		ht_tracee_call(tracee, entry, (uintptr_t[6]){ tracee->data }, &ignored) &&
		ht_remote_read(exchange->space.memory, tracee->data, request, sizeof(*request));
	if (exchange->writer_error)
		return exchange->writer_error;
	if (!answered)
		return thread_lost_error();
	if (exchange->writer)
		exchange->writer->is_zoom = request->is_zoom;
	request->error[sizeof(request->error) - 1] = '\0';
	return *request->error ? ht_error_create("%s", request->error) : NULL;
}

/* `shim` is the library to load if the process has none. If it is NULL, nothing is loaded. */
static struct ht_error *use_thread(struct shim_exchange *exchange, const char *shim)
{
	const struct ht_address_space *space = &exchange->space;
	uintptr_t entry = ht_remote_elf_symbol(space->shim, HT_ATTACH_SYMBOL).address;
	if (!entry && !shim)
		return NULL;
	if (!entry) {
		char path[PATH_MAX + 8];
		snprintf(path, sizeof(path), "root%s", shim);
		HT_AUTO_CLOSE int fd = ht_target_open(exchange->target, space->tid, path, O_PATH);
		if (fd < 0)
			return ht_error_create(
				"it cannot see %s, as in a container; copy heaptrace "
				"there and run it inside",
				shim);
	}
	/* The thread may have gained a seccomp filter since ht_target_init(). */
	struct ht_error *error =
		ht_target_check_filter(exchange->target, exchange->tracee.stop.tid);
	if (!error)
		error = ht_tracee_prepare(&exchange->tracee);
	if (!error && !entry)
		error = load_shim(exchange, shim, &entry);
	return error ? error : send_request(exchange, entry);
}

/* Exiting detaches the tracee, which restores itself if its injected call ever returns. */
static void give_up(int number)
{
	static const char line[] = "heaptrace: giving up, since the process does not answer\n";
	(void)number;
	ssize_t written __attribute__((unused)) = write(STDERR_FILENO, line, sizeof(line) - 1);
	_exit(EXIT_FAILURE);
}

static struct ht_error *perform(struct shim_exchange *exchange, const char *shim,
				unsigned timeout_ms)
{
	/* Ctrl-Z would suspend us, and with us the thread that we hold stopped. */
	sigset_t suspension, previous;
	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	sigprocmask(SIG_BLOCK, &suspension, &previous);
	signal(SIGALRM, give_up);
	alarm(ANSWER_TIMEOUT_S);
	struct ht_error *error = ht_stop_safe_thread(exchange->target, timeout_ms, &exchange->space,
						     &exchange->tracee);
	if (!error) {
		error = use_thread(exchange, shim);
		ht_tracee_release(&exchange->tracee);
		ht_address_space_deinit(&exchange->space);
	}
	alarm(0);
	sigprocmask(SIG_SETMASK, &previous, NULL);
	return error;
}

static void read_command(const struct ht_target *target, struct ht_attach_words *command)
{
	struct ht_thread_ids ids = ht_target_threads(target);
	HT_AUTO_CLOSE int fd =
		ids.count ? ht_target_open(target, ids.items[0], "cmdline", O_RDONLY) : -1;
	free(ids.items);
	ssize_t size = fd < 0 ? 0 : read(fd, command->bytes, sizeof(command->bytes) - 1);
	/* A program that has set its title leaves padding, or no final NUL. */
	while (size > 0 && !command->bytes[size - 1])
		size--;
	command->size = size > 0 ? (uint32_t)size + 1 : 0;
}

static bool copy_settings(struct ht_attach_words *settings)
{
	static const char prefix[] = "HEAPTRACE_";
	for (char **variable = environ; *variable; variable++) {
		size_t size = strlen(*variable) + 1;
		if (strncmp(*variable, prefix, strlen(prefix)) != 0)
			continue;
		if (size > sizeof(settings->bytes) - settings->size)
			return false;
		memcpy(settings->bytes + settings->size, *variable, size);
		settings->size += (uint32_t)size;
	}
	return true;
}

struct ht_error *ht_request_start(const struct ht_target *target, unsigned timeout_ms,
				  struct ht_writer_process *writer)
{
	struct shim_exchange exchange = { target, writer, .request.action = HT_ATTACH_START };
	read_command(target, &exchange.request.command);
	if (!copy_settings(&exchange.request.environment))
		return ht_error_create("the HEAPTRACE_ variables are too long");
	HT_AUTO_FREE char *shim = NULL;
	struct ht_error *error = ht_find_shim(&shim);
	return error ? error : perform(&exchange, shim, timeout_ms);
}

struct ht_error *ht_request_stop(const struct ht_target *target, unsigned timeout_ms,
				 const struct ht_writer_process *writer)
{
	struct shim_exchange exchange = { target, .request = { .action = HT_ATTACH_STOP,
							       .writer_pid = writer->pid } };
	return perform(&exchange, NULL, timeout_ms);
}
