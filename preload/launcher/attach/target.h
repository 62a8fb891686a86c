/*
 * The target: the process to attach to, as /proc shows it. Nothing here stops or changes it. Error
 * messages call it "it", and follow "cannot attach to PID: ".
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/base/array.h"
#include "common/base/error.h"

struct ht_target {
	pid_t pid;
	int directory; /* /proc/PID. Unlike the pid, this never comes to mean another process. */
};

struct ht_thread_ids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* Fails if there is a known reason why attaching cannot work or might harm the process. */
struct ht_error *ht_target_init(struct ht_target *target, pid_t pid);
void ht_target_deinit(struct ht_target *target);

bool ht_target_is_alive(const struct ht_target *target);
/* Opens the current address space, only to ask later whether exit or exec has ended it. */
int ht_target_open_memory(const struct ht_target *target);
bool ht_target_memory_is_gone(int memory);
/* The threads that have not ended, the main one first. The caller frees the items. */
struct ht_thread_ids ht_target_threads(const struct ht_target *target);

/* A path relative to the target's directory. It is returned by value, for use as an argument. */
struct ht_thread_file {
	char path[PATH_MAX + 32];
};

struct ht_thread_file ht_thread_file(pid_t tid, const char *name);
/* Opens one of a thread's files; the process's own are empty once its main thread has ended. */
int ht_target_open(const struct ht_target *target, pid_t tid, const char *name, int flags);
/* The state's letter, as ps shows it; 'X' if the thread is gone. */
char ht_target_thread_state(const struct ht_target *target, pid_t tid);

/* Fails if the thread has a seccomp filter that we are not under. */
struct ht_error *ht_target_check_filter(const struct ht_target *target, pid_t tid);
/* Explains why ptrace or /proc refused the thread with errnum, and what the user can do. */
struct ht_error *ht_target_explain_refusal(const struct ht_target *target, pid_t tid, int errnum);
