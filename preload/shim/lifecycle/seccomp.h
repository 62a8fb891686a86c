/*
 * Decides whether a process can be traced under its seccomp filters: when it starts, when it
 * installs one, and when it forks or calls exec. base/filters.h keeps what is known of them.
 */
#pragma once

#include "preload/protocol/system_calls.h"
#include "preload/shim/lifecycle/start.h"

/* Call this before the shim's first system call. Until the trial, it makes only the loader's. */
void ht_seccomp_init(char *const *environment);
/* Call this next, once the C library may be used. */
void ht_seccomp_read_settings(void);
/* The launcher has made sure that the process has no filter which it lacks itself. */
void ht_seccomp_trust_launcher(void);

/*
 * Returns NULL, or why no session can start under the present filters. The first call makes the
 * trial of any that were inherited, and the settings must have been read.
 */
const char *ht_seccomp_check_start(const struct ht_session_start *start);

typedef long ht_filter_installer(const struct ht_kernel_call *call);

/*
 * Makes a call of prctl or seccomp for the program, with `install`, and returns its result. If it
 * installs a filter that rules tracing out, the recording is ended first.
 */
long ht_seccomp_forward(const struct ht_kernel_call *call, ht_filter_installer *install);

enum {
	HT_VERDICT_BYTES = 1024
};

/*
 * Returns false if the program that exec starts has nothing to learn from us. Otherwise `variable`
 * is for its environment, and says which calls it must not even try.
 */
bool ht_seccomp_before_exec(char variable[static HT_VERDICT_BYTES]);
