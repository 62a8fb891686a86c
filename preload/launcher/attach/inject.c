#include "preload/launcher/attach/inject.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/launcher/attach/search.h"
#include "preload/launcher/installation.h"
#include "preload/protocol/attach_request.h"
#include "preload/protocol/protocol.h"

enum {
	ANSWER_PATIENCE_S = 60
};

_Static_assert(sizeof(struct ht_attach_request) <= HT_LOAN_DATA_BYTES, "the request has outgrown");

struct injection {
	const struct ht_target *target;
	struct ht_writer_process *writer;
	struct ht_error *writer_error;
	struct ht_space space;
	struct ht_loan loan;
	struct ht_attach_request request;
};

static struct ht_error *lost(void)
{
	return ht_error_create("it has ended, or has started another program");
}

static bool put_text(struct injection *injection, const char *text)
{
	return ht_space_write(&injection->space, injection->loan.data, text, strlen(text) + 1);
}

static struct ht_error *explain_load_failure(struct injection *injection, uintptr_t dlerror_at)
{
	uintptr_t address;
	char reason[PATH_MAX] = "";
	if (!ht_loan_call(&injection->loan, dlerror_at, (uintptr_t[6]){ 0 }, &address))
		return lost();
	for (size_t i = 0; i < sizeof(reason) - 1; i++)
		if (!ht_space_read(&injection->space, address + i, reason + i, 1) || !reason[i])
			break;
	/* This frees the text, which the program would otherwise take for its own. */
	ht_loan_call(&injection->loan, dlerror_at, (uintptr_t[6]){ 0 }, &address);
	return ht_error_create("it cannot load the shim: %s (install heaptrace where that process "
			       "can read it)",
			       reason);
}

static struct ht_error *load_shim(struct injection *injection, const char *path, uintptr_t *entry)
{
	const struct ht_space *space = &injection->space;
	struct ht_loan *loan = &injection->loan;
	uintptr_t dlopen_at = ht_space_symbol(space, space->libc, "dlopen").start;
	uintptr_t dlsym_at = ht_space_symbol(space, space->libc, "dlsym").start;
	uintptr_t dlerror_at = ht_space_symbol(space, space->libc, "dlerror").start;
	if (!dlopen_at || !dlsym_at || !dlerror_at)
		return ht_error_create("its C library is older than glibc 2.34");

	uintptr_t handle;
	if (!put_text(injection, path) ||
	    !ht_loan_call(loan, dlopen_at, (uintptr_t[6]){ loan->data, RTLD_NOW | RTLD_LOCAL },
			  &handle))
		return lost();
	if (handle && (!put_text(injection, HT_ATTACH_SYMBOL) ||
		       !ht_loan_call(loan, dlsym_at, (uintptr_t[6]){ handle, loan->data }, entry)))
		return lost();
	return handle && *entry ? NULL : explain_load_failure(injection, dlerror_at);
}

static void watch_for_handover(void *context, const struct user_regs_struct *registers)
{
	struct injection *injection = context;
	if (registers->orig_rax != SYS_getpid || registers->rdi != HT_ATTACH_HANDOVER ||
	    !injection->writer || injection->writer->pid || injection->writer_error)
		return;
	injection->writer_error =
		ht_writer_process_start(injection->writer, injection->target, injection->space.tid,
					(int)registers->rsi, (int)registers->rdx);
}

static struct ht_error *send_request(struct injection *injection, uintptr_t entry)
{
	struct ht_attach_request *request = &injection->request;
	struct ht_loan *loan = &injection->loan;
	uintptr_t ignored;
	request->version = HT_PROTOCOL_VERSION;
	loan->watcher = (struct ht_loan_watcher){ watch_for_handover, injection };
	bool answered = ht_space_write(&injection->space, loan->data, request, sizeof(*request)) &&
			ht_loan_call(loan, entry, (uintptr_t[6]){ loan->data }, &ignored) &&
			ht_space_read(&injection->space, loan->data, request, sizeof(*request));
	if (injection->writer_error)
		return injection->writer_error;
	if (!answered)
		return lost();
	request->error[sizeof(request->error) - 1] = '\0';
	return *request->error ? ht_error_create("%s", request->error) : NULL;
}

/* shim is what to load if the process has none; without it, such a process is left alone. */
static struct ht_error *use_thread(struct injection *injection, const char *shim)
{
	const struct ht_space *space = &injection->space;
	uintptr_t entry = ht_space_symbol(space, space->shim, HT_ATTACH_SYMBOL).start;
	if (!entry && !shim)
		return NULL;
	if (!entry) {
		char path[PATH_MAX + 8];
		snprintf(path, sizeof(path), "root%s", shim);
		HT_AUTO_CLOSE int fd = ht_target_open(injection->target, space->tid, path, O_PATH);
		if (fd < 0)
			return ht_error_create(
				"it cannot see %s, as in a container; copy heaptrace "
				"there and run it inside",
				shim);
	}
	/* It may have entered a sandbox since it was examined. */
	struct ht_error *error = ht_target_check_filter(injection->target, injection->loan.tid);
	if (!error)
		error = ht_loan_begin(&injection->loan);
	if (!error && !entry)
		error = load_shim(injection, shim, &entry);
	return error ? error : send_request(injection, entry);
}

/* Our death releases the thread, which restores itself if its call ever returns. */
static void abandon(int number)
{
	static const char line[] = "heaptrace: giving up, since the process does not answer\n";
	(void)number;
	ssize_t written __attribute__((unused)) = write(STDERR_FILENO, line, sizeof(line) - 1);
	_exit(EXIT_FAILURE);
}

static struct ht_error *inject(struct injection *injection, const char *shim, unsigned patience_ms)
{
	/* Ctrl-Z would stop us with a thread of the program's in hand. */
	sigset_t suspension, previous;
	sigemptyset(&suspension);
	sigaddset(&suspension, SIGTSTP);
	sigprocmask(SIG_BLOCK, &suspension, &previous);
	signal(SIGALRM, abandon);
	alarm(ANSWER_PATIENCE_S);
	struct ht_error *error = ht_borrow_thread(injection->target, patience_ms, &injection->space,
						  &injection->loan);
	if (!error) {
		error = use_thread(injection, shim);
		ht_loan_end(&injection->loan);
		ht_space_deinit(&injection->space);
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

struct ht_error *ht_inject_start(const struct ht_target *target, unsigned patience_ms,
				 struct ht_writer_process *writer)
{
	struct injection injection = { target, writer, .request.action = HT_ATTACH_START };
	read_command(target, &injection.request.command);
	if (!copy_settings(&injection.request.environment))
		return ht_error_create("the HEAPTRACE_ variables are too long");
	HT_AUTO_FREE char *shim = NULL;
	struct ht_error *error = ht_find_shim(&shim);
	return error ? error : inject(&injection, shim, patience_ms);
}

struct ht_error *ht_inject_stop(const struct ht_target *target, unsigned patience_ms,
				const struct ht_writer_process *writer)
{
	struct injection injection = { target, .request = { .action = HT_ATTACH_STOP,
							    .writer_pid = writer->pid } };
	return inject(&injection, NULL, patience_ms);
}
