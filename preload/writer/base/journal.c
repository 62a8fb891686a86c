#include "preload/writer/base/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "common/base/compiler.h"
#include "common/proc/status.h"
#include "preload/protocol/journal.h"

static int journal_fd = -1;
static struct ht_journal_entry identity;

static void append(const struct ht_journal_entry *entry)
{
	if (journal_fd >= 0 && write(journal_fd, entry, sizeof(*entry)) != sizeof(*entry))
		journal_fd = -1;
}

/* The path holds the launcher's pid, which is reused if a traced child outlives the launcher. */
static bool is_journal(const char *path)
{
	static const char expected[] = "/memfd:" HT_JOURNAL_NAME " (deleted)";
	char target[sizeof(expected) + 1] = "";
	return readlink(path, target, sizeof(expected)) > 0 && strcmp(target, expected) == 0;
}

void ht_journal_begin(const struct ht_start *start, const char *path)
{
	const char *journal = getenv(HT_JOURNAL_VARIABLE);
	if (!journal || !is_journal(journal))
		return;
	journal_fd = open(journal, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
	identity = (struct ht_journal_entry){ .kind = HT_JOURNAL_BEGIN,
					      .pid = start->pid,
					      .writer_pid = getpid(),
					      .is_child = start->role == HT_ROLE_CHILD,
					      .sample_bytes = start->sample_bytes };
	memcpy(identity.program, start->program, sizeof(identity.program) - 1);
	snprintf(identity.text, sizeof(identity.text), "%s", path);
	append(&identity);
}

static uint64_t microseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

void ht_journal_totals(const struct ht_control *control, struct ht_heap_totals totals)
{
	if (journal_fd < 0)
		return;
	struct rusage usage = { 0 };
	getrusage(RUSAGE_SELF, &usage);
	struct ht_journal_entry entry = identity;
	entry.kind = HT_JOURNAL_TOTALS;
	entry.ended_by_exec = control->ending == HT_ENDING_EXEC;
	entry.allocations = totals.allocations;
	entry.temporary = totals.temporary;
	entry.peak_bytes = totals.peak_bytes;
	entry.live_bytes = totals.live_bytes;
	entry.children = control->children;
	entry.lost_events = control->lost_events;
	entry.writer_cpu_us = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
	/* getrusage's figure would include the program, whose address space we had until exec. */
	entry.writer_peak_rss_bytes =
		ht_proc_status_read(AT_FDCWD, "/proc/self/status").peak_resident_bytes;
	append(&entry);
}

void ht_journal_failure(const char *reason)
{
	struct ht_journal_entry entry = identity;
	entry.kind = HT_JOURNAL_FAILURE;
	snprintf(entry.text, sizeof(entry.text), "%s", reason);
	append(&entry);
}
