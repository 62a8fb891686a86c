#include "preload/launcher/attach/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>

#include "preload/launcher/obstacle.h"

#define START_PAUSED "start it with heaptrace --paused --signal USR2"
#define FILTER_MIGHT_KILL "its seccomp filter might kill it for our system calls"

/* The beginning of a small file. */
struct page {
	char text[16 << 10];
};

static struct page read_and_close(int opened)
{
	HT_AUTO_CLOSE int fd = opened;
	struct page page = { "" };
	if (fd >= 0 && read(fd, page.text, sizeof(page.text) - 1) < 0)
		*page.text = '\0';
	return page;
}

static const char *field(const struct page *status, const char *name)
{
	char key[48];
	snprintf(key, sizeof(key), "\n%s:\t", name);
	const char *line = strstr(status->text, key);
	return line ? line + strlen(key) : "";
}

static long number(const struct page *status, const char *name)
{
	return strtol(field(status, name), NULL, 10);
}

static struct page status_of(const struct ht_target *target, pid_t tid)
{
	return read_and_close(ht_target_open(target, tid, "status", O_RDONLY));
}

static struct page own_status(void)
{
	return read_and_close(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
}

int ht_target_open(const struct ht_target *target, pid_t tid, const char *name, int flags)
{
	HT_AUTO_FREE char *path = NULL;
	if (asprintf(&path, "task/%d/%s", tid, name) >= 0)
		return openat(target->directory, path, flags | O_CLOEXEC);
	path = NULL;
	return -1;
}

char ht_target_thread_state(const struct ht_target *target, pid_t tid)
{
	struct page status = status_of(target, tid);
	const char *state = field(&status, "State");
	return *state ? *state : 'X';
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

int ht_target_open_image(const struct ht_target *target)
{
	struct ht_thread_ids ids = ht_target_threads(target);
	int fd = ids.count ? ht_target_open(target, ids.items[0], "mem", O_RDONLY) : -1;
	free(ids.items);
	return fd;
}

bool ht_target_image_is_gone(int image)
{
	char byte; /* While the address space exists, this reads a byte or fails. */
	return pread(image, &byte, 1, 0) == 0;
}

static struct ht_error *find_other_tracer(const struct page *status)
{
	long tracer = number(status, "TracerPid");
	if (!tracer)
		return NULL;
	char path[32];
	snprintf(path, sizeof(path), "/proc/%ld/comm", tracer);
	struct page name = read_and_close(open(path, O_RDONLY | O_CLOEXEC));
	return ht_error_create("it has another tracer, %ld (%.*s); detach that first", tracer,
			       (int)strcspn(name.text, "\n"), name.text);
}

struct ht_error *ht_target_explain_refusal(const struct ht_target *target, pid_t tid, int errnum)
{
	if (errnum != EPERM && errnum != EACCES)
		return ht_error_from_errno(errnum, "the kernel does not let us trace it");
	struct page status = status_of(target, tid), own = own_status();
	struct ht_error *error = find_other_tracer(&status);
	if (error)
		return error;

	bool is_privileged = strtoull(field(&own, "CapEff"), NULL, 16) >> CAP_SYS_PTRACE & 1;
	long user = number(&status, "Uid");
	if (!is_privileged && user != (long)getuid())
		return ht_error_create("no permission, since it belongs to user %ld; run heaptrace "
				       "as that user, or as root with CAP_SYS_PTRACE",
				       user);
	struct page yama =
		read_and_close(open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC));
	if (*yama.text == '3')
		return ht_error_create("Yama forbids ptrace until the next boot "
				       "(kernel.yama.ptrace_scope is 3); " START_PAUSED);
	if (!is_privileged && (*yama.text == '1' || *yama.text == '2'))
		return ht_error_create("Yama forbids it (kernel.yama.ptrace_scope is %c); run "
				       "heaptrace as root, set that to 0, or " START_PAUSED,
				       *yama.text);
	if (!is_privileged && errnum == EACCES)
		return ht_error_create("no permission, since it has privileges or is not dumpable; "
				       "run heaptrace as root with CAP_SYS_PTRACE");
	return ht_error_create("no permission: a security policy forbids ptrace; in a container "
			       "add the capability SYS_PTRACE, or " START_PAUSED);
}

/* A filter that we are under too, as in a container, lets the shim's calls through. */
static bool has_other_filter(const struct page *status, const struct page *own)
{
	return number(status, "Seccomp") == SECCOMP_MODE_STRICT ||
	       number(status, "Seccomp_filters") > number(own, "Seccomp_filters") ||
	       (number(status, "Seccomp") && !number(own, "Seccomp"));
}

struct ht_error *ht_target_check_filter(const struct ht_target *target, pid_t tid)
{
	struct page status = status_of(target, tid), own = own_status();
	return has_other_filter(&status, &own) ? ht_error_create(FILTER_MIGHT_KILL) : NULL;
}

static struct ht_error *examine_thread(const struct ht_target *target, pid_t tid,
				       const struct page *own)
{
	struct page status = status_of(target, tid);
	struct ht_error *error = find_other_tracer(&status);
	if (error)
		return error;
	if (*field(&status, "State") == 'T')
		return ht_error_create("it is stopped; continue it first, with kill -CONT %d",
				       target->pid);
	if (has_other_filter(&status, own))
		return ht_error_create(FILTER_MIGHT_KILL "; run heaptrace in the same sandbox, "
							 "or " START_PAUSED);
	if (strncmp(field(&status, "x86_Thread_features"), "shstk", strlen("shstk")) == 0)
		return ht_error_create(
			"its shadow stack lets no call be made for us; " START_PAUSED);
	return NULL;
}

static struct ht_error *examine_program(const struct ht_target *target, pid_t tid)
{
	HT_AUTO_CLOSE int memory = ht_target_open(target, tid, "mem", O_RDWR);
	int errnum = memory < 0 ? errno : 0;
	struct page status = status_of(target, tid);
	if (!*field(&status, "VmSize"))
		return ht_error_create("it is a thread of the kernel's");
	if (errnum)
		return ht_target_explain_refusal(target, tid, errnum);
	HT_AUTO_CLOSE int executable = ht_target_open(target, tid, "exe", O_RDONLY);
	const char *obstacle = executable < 0 ? NULL : ht_contents_obstacle(executable);
	return obstacle ? ht_error_create("it %s", obstacle) : NULL;
}

static struct ht_error *examine(const struct ht_target *target)
{
	struct page status = status_of(target, target->pid), own = own_status();
	long process = number(&status, "Tgid");
	if (process && process != target->pid)
		return ht_error_create("it is a thread; attach to its process, %ld", process);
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
	struct page own = own_status();
	if (number(&own, "Tgid") != getpid())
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
