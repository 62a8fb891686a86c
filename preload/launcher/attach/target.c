#include "preload/launcher/attach/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>

#include "common/proc/status.h"
#include "preload/launcher/base/obstacle.h"

#define START_PAUSED "start it with heaptrace --paused --signal USR2"
#define FILTER_MIGHT_KILL "its seccomp filter might kill it for our system calls"

struct ht_thread_file ht_thread_file(pid_t tid, const char *name)
{
	struct ht_thread_file file;
	snprintf(file.path, sizeof(file.path), "task/%d/%s", tid, name);
	return file;
}

static struct ht_proc_status status_of(const struct ht_target *target, pid_t tid)
{
	return ht_proc_status_read(target->directory, ht_thread_file(tid, "status").path);
}

static struct ht_proc_status own_status(void)
{
	return ht_proc_status_read(AT_FDCWD, "/proc/self/status");
}

int ht_target_open(const struct ht_target *target, pid_t tid, const char *name, int flags)
{
	return openat(target->directory, ht_thread_file(tid, name).path, flags | O_CLOEXEC);
}

char ht_target_thread_state(const struct ht_target *target, pid_t tid)
{
	return status_of(target, tid).state;
}

struct ht_thread_ids ht_target_threads(const struct ht_target *target)
{
	struct ht_thread_ids ids = { 0 };
	int fd = openat(target->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	if (!listing) {
		ht_close_at(&fd);
		return ids;
	}
	for (const struct dirent *entry; (entry = readdir(listing));) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (tid && !strchr("ZX", ht_target_thread_state(target, tid)) &&
		    !ht_array_push(&ids, tid))
			break;
	}
	closedir(listing);
	return ids;
}

bool ht_target_is_alive(const struct ht_target *target)
{
	struct ht_thread_ids ids = ht_target_threads(target);
	free(ids.items);
	return ids.count > 0;
}

int ht_target_open_memory(const struct ht_target *target)
{
	struct ht_thread_ids ids = ht_target_threads(target);
	int fd = ids.count ? ht_target_open(target, ids.items[0], "mem", O_RDONLY) : -1;
	free(ids.items);
	return fd;
}

bool ht_target_memory_is_gone(int memory)
{
	char byte; /* Address 0 gives an error or a byte while the address space exists. */
	return pread(memory, &byte, 1, 0) == 0;
}

static struct ht_error *find_other_tracer(const struct ht_proc_status *status)
{
	if (!status->tracer)
		return NULL;
	char path[32], name[64];
	snprintf(path, sizeof(path), "/proc/%d/comm", status->tracer);
	ht_proc_read_value(AT_FDCWD, path, name, sizeof(name));
	return ht_error_create("it has another tracer, %d (%s); detach that first", status->tracer,
			       name);
}

struct ht_error *ht_target_explain_refusal(const struct ht_target *target, pid_t tid, int errnum)
{
	if (errnum != EPERM && errnum != EACCES)
		return ht_error_from_errno(errnum, "the kernel does not let us trace it");
	struct ht_proc_status status = status_of(target, tid), own = own_status();
	struct ht_error *error = find_other_tracer(&status);
	if (error)
		return error;

	bool is_privileged = own.effective_capabilities >> CAP_SYS_PTRACE & 1;
	if (!is_privileged && status.real_user != getuid())
		return ht_error_create("no permission, since it belongs to user %u; run heaptrace "
				       "as that user, or as root with CAP_SYS_PTRACE",
				       status.real_user);
	char yama[8];
	ht_proc_read_value(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", yama, sizeof(yama));
	if (*yama == '3')
		return ht_error_create("Yama forbids ptrace until the next boot "
				       "(kernel.yama.ptrace_scope is 3); " START_PAUSED);
	if (!is_privileged && (*yama == '1' || *yama == '2'))
		return ht_error_create("Yama forbids it (kernel.yama.ptrace_scope is %c); run "
				       "heaptrace as root, set that to 0, or " START_PAUSED,
				       *yama);
	if (!is_privileged && errnum == EACCES)
		return ht_error_create("no permission, since it has privileges or is not dumpable; "
				       "run heaptrace as root with CAP_SYS_PTRACE");
	return ht_error_create("no permission: a security policy forbids ptrace; in a container "
			       "add the capability SYS_PTRACE, or " START_PAUSED);
}

/*
 * We cannot read a seccomp filter, only count them. If the thread has no more than we do, we take
 * them to be the same, as in a container, and such a filter allows the shim's calls.
 */
static bool has_other_filter(const struct ht_proc_status *status, const struct ht_proc_status *own)
{
	return status->seccomp_mode == SECCOMP_MODE_STRICT ||
	       status->seccomp_filters > own->seccomp_filters ||
	       (status->seccomp_mode > 0 && own->seccomp_mode <= 0);
}

struct ht_error *ht_target_check_filter(const struct ht_target *target, pid_t tid)
{
	struct ht_proc_status status = status_of(target, tid), own = own_status();
	return has_other_filter(&status, &own) ? ht_error_create(FILTER_MIGHT_KILL) : NULL;
}

static struct ht_error *examine_thread(const struct ht_target *target, pid_t tid,
				       const struct ht_proc_status *own)
{
	struct ht_proc_status status = status_of(target, tid);
	struct ht_error *error = find_other_tracer(&status);
	if (error)
		return error;
	if (status.state == 'T')
		return ht_error_create("it is stopped; continue it first, with kill -CONT %d",
				       target->pid);
	if (has_other_filter(&status, own))
		return ht_error_create(FILTER_MIGHT_KILL "; run heaptrace in the same sandbox, "
							 "or " START_PAUSED);
	/* The processor would reject the return address that we supply. */
	if (status.has_shadow_stack)
		return ht_error_create(
			"its shadow stack lets no call be made for us; " START_PAUSED);
	return NULL;
}

static struct ht_error *examine_program(const struct ht_target *target, pid_t tid)
{
	HT_AUTO_CLOSE int memory = ht_target_open(target, tid, "mem", O_RDWR);
	int errnum = memory < 0 ? errno : 0;
	if (!status_of(target, tid).has_memory)
		return ht_error_create("it is a thread of the kernel's");
	if (errnum)
		return ht_target_explain_refusal(target, tid, errnum);
	HT_AUTO_CLOSE int executable = ht_target_open(target, tid, "exe", O_RDONLY);
	const char *obstacle = executable < 0 ? NULL : ht_contents_obstacle(executable);
	return obstacle ? ht_error_create("it %s", obstacle) : NULL;
}

static struct ht_error *examine(const struct ht_target *target)
{
	struct ht_proc_status status = status_of(target, target->pid), own = own_status();
	pid_t process = status.process;
	if (process && process != target->pid)
		return ht_error_create("it is a thread; attach to its process, %d", process);
	if (target->pid == getpid())
		return ht_error_create("it is heaptrace itself");

	struct ht_thread_ids ids = ht_target_threads(target);
	struct ht_error *error =
		ids.count ? examine_program(target, ids.items[0]) : ht_error_create("it has ended");
	for (size_t i = 0; i < ids.count && !error; i++)
		error = examine_thread(target, ids.items[i], &own);
	free(ids.items);
	return error;
}

struct ht_error *ht_target_init(struct ht_target *target, pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (own_status().process != getpid())
		return ht_error_create("/proc must be mounted, and for this PID namespace");
	*target = (struct ht_target){ pid, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };
	if (target->directory < 0)
		return errno == ENOENT ? ht_error_create("there is no such process")
				       : ht_error_from_errno(errno, "cannot open %s", path);
	struct ht_error *error = examine(target);
	if (error)
		ht_target_deinit(target);
	return error;
}

void ht_target_deinit(struct ht_target *target)
{
	close(target->directory);
}
