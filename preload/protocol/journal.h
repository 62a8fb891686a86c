/*
 * How writers report to the launcher. Each appends whole entries to a file of the launcher's, each
 * with one write(). For as long as it lives, it also locks the byte whose offset is its number.
 *
 * HEAPTRACE_JOURNAL is the /proc path of a memory file. A writer cannot open that once the program
 * has changed its user or its namespaces. It then uses HEAPTRACE_PUBLIC_JOURNAL, which any user may
 * write to, but whose path is secret: only the run's own processes have it, in their environment.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

#define HT_JOURNAL_VARIABLE "HEAPTRACE_JOURNAL"
#define HT_PUBLIC_JOURNAL_VARIABLE "HEAPTRACE_PUBLIC_JOURNAL"
#define HT_JOURNAL_NAME "heaptrace-journal"

enum ht_journal_kind {
	HT_JOURNAL_BEGIN,   /* text is the recording's absolute path. */
	HT_JOURNAL_TOTALS,  /* text is that path again. The last such entry of a writer counts. */
	HT_JOURNAL_FAILURE, /* text is why the recording stopped early, or never began. */
	HT_JOURNAL_WARNING, /* text is that of a #warning record. */
};

struct ht_journal_entry {
	uint32_t kind;
	int32_t pid;
	uint64_t pid_namespace;
	uint64_t writer; /* From ht_writer_number(). */
	uint64_t inode;	 /* The recording's; 0 unless it is a regular file. */
	/* Flags. They are not bool, since the launcher must cope with any bytes. */
	uint8_t is_child;
	uint8_t is_following;
	uint8_t is_rotated; /* If so, the inode is that of the current part. */
	uint8_t is_partial; /* Some blocks are left out by choice, as in a pause. */
	uint8_t ended_by_exec;
	uint8_t ended_by_exit;
	uint8_t is_scanned; /* At exit. */
	uint64_t allocations;
	uint64_t temporary;
	uint64_t peak_bytes;
	uint64_t live_bytes;	    /* Leaked bytes, before suppressions. */
	uint64_t unreachable_bytes; /* Likewise. */
	uint64_t unreachable_blocks;
	uint64_t peak_rss_bytes;
	uint64_t children;
	uint64_t lost_events;
	uint64_t sample_bytes; /* If not 0, the figures are estimates. */
	uint64_t writer_cpu_us;
	uint64_t writer_peak_rss_bytes;
	char program[64];
	char text[PATH_MAX];
};

enum {
	HT_WRITER_PID_BITS = 12
};

/* Tells a run's writers apart, in any PID namespace, and sorts them by their start. */
static inline uint64_t ht_writer_number(uint64_t monotonic_ns, uint32_t pid)
{
	return monotonic_ns / 1000 << HT_WRITER_PID_BITS | pid % (1 << HT_WRITER_PID_BITS);
}

static inline uint64_t ht_writer_start_ms(uint64_t writer)
{
	return (writer >> HT_WRITER_PID_BITS) / 1000;
}

/* 0 if it is not known. */
static inline uint64_t ht_own_pid_namespace(void)
{
	struct stat status;
	return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}
