/*
 * The one parser of /proc/PID/status, for a process or one of its threads. Lines may have any
 * length: Groups alone can take hundreds of kilobytes, and the fields on seccomp come after it.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/proc/file.h"

/* A field that the file lacks is 0, unless it says otherwise. */
struct ht_proc_status {
	bool is_read;	 /* If false, the other fields are as for an empty file. */
	char state;	 /* As ps shows it; 'X' (dead) if it is missing. */
	pid_t process;	 /* Tgid */
	pid_t tracer;	 /* TracerPid */
	uid_t real_user; /* Uid */
	uid_t file_user; /* The last of Uid and of Gid, which decide access to files. */
	gid_t file_group;
	bool has_memory; /* There is a VmSize, which kernel threads and zombies lack. */
	uint64_t peak_resident_bytes;	 /* VmHWM */
	uint64_t effective_capabilities; /* CapEff, with a bit for each CAP_ number. */
	int seccomp_mode;		 /* SECCOMP_MODE_*; -1 if it is missing. */
	int seccomp_filters;		 /* How many; missing before Linux 5.9. */
	uint64_t sleeps;		 /* How often it has given up the processor. */
	bool has_shadow_stack;
	bool has_shared_signals; /* ShdPnd: some are pending for the process as a whole. */
};

struct ht_proc_status ht_proc_status_read(int directory, const char *path);

struct ht_group_ids {
	gid_t *items;
	size_t count;
	size_t capacity;
};

/*
 * Appends the supplementary groups. Returns false, with errno set, if the file cannot be read or
 * memory runs out. The caller frees the items either way.
 */
bool ht_proc_status_groups(int directory, const char *path, struct ht_group_ids *groups);
/* Both from one reading. is_read is false too if memory runs out. */
struct ht_proc_status ht_proc_status_read_with_groups(int directory, const char *path,
						      struct ht_group_ids *groups);
