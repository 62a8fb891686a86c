/* The process to attach to, as /proc shows it. Errors here call it "it". */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/base/array.h"
#include "common/base/error.h"

struct ht_target {
	pid_t pid;
	int directory; /* Unlike the pid, this never comes to mean another process. */
};

struct ht_thread_ids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

/* Fails, having touched nothing, if anything is known to be in the way. */
struct ht_error *ht_target_init(struct ht_target *target, pid_t pid);
void ht_target_deinit(struct ht_target *target);

bool ht_target_is_alive(const struct ht_target *target);
/* A descriptor, or -1, for the program that it runs now, which is gone after exit or exec. */
int ht_target_open_image(const struct ht_target *target);
bool ht_target_image_is_gone(int image);
/* Those that have not ended, the main one first. The caller frees the items. */
struct ht_thread_ids ht_target_threads(const struct ht_target *target);
/* Opens one of a thread's files; the process's own are empty once its main thread has ended. */
int ht_target_open(const struct ht_target *target, pid_t tid, const char *name, int flags);
/* The state's letter, as ps shows it; 'X' if the thread is gone. */
char ht_target_thread_state(const struct ht_target *target, pid_t tid);

/* Fails if the thread has a seccomp filter that we are not under. */
struct ht_error *ht_target_check_filter(const struct ht_target *target, pid_t tid);
/* Says why the kernel has refused us the thread with errnum, and what to do. */
struct ht_error *ht_target_explain_refusal(const struct ht_target *target, pid_t tid, int errnum);
