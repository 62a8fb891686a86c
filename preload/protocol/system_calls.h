/*
 * The system calls that heaptrace makes under the traced program's seccomp filters, and what each
 * is needed for. docs/sandboxes.md lists the same calls, and a test keeps the two equal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* 32-bit processors have another call for mmap. */
#ifdef SYS_mmap2
#define SYS_MAP SYS_mmap2
#else
#define SYS_MAP SYS_mmap
#endif

/* What cannot be done without a call. One with none of the first five bits is optional. */
enum ht_call_need {
	HT_NEED_RECORDING = 1 << 0, /* The shim makes it throughout a session. */
	HT_NEED_LIBUNWIND = 1 << 1, /* Plain libunwind does. */
	HT_NEED_START = 1 << 2,	    /* The shim makes it to start a writer. */
	HT_NEED_WRITER = 1 << 3,
	HT_NEED_LAUNCHER = 1 << 4,
	/* A filter may refuse it with an error, but must not kill or signal the caller. */
	HT_CALL_MAY_FAIL = 1 << 5,
	/* The loader has made it under any filter that the program inherited. */
	HT_CALL_OF_LOADER = 1 << 6,

	HT_NEEDS_OF_NEW_SESSION = HT_NEED_RECORDING | HT_NEED_START | HT_NEED_WRITER
};

enum {
	HT_CALL_ARGUMENTS = 6,
	HT_MAX_SYSTEM_CALLS = 128
};

struct ht_kernel_call {
	long number;
	long arguments[HT_CALL_ARGUMENTS];
};

struct ht_system_call {
	const char *name;
	unsigned needs;
	/* If not 0, the row is only for calls that agree with it in this argument, from 1. */
	unsigned key;
	/* It has the real call's flags, which filters look at, but it does nothing. */
	struct ht_kernel_call sample;
};

extern const struct ht_system_call ht_system_calls[];
extern const size_t ht_system_call_count;

/* A set of the table's rows. */
struct ht_call_set {
	bool has[HT_MAX_SYSTEM_CALLS];
};

/*
 * The id of a thread's CPU clock is its tid, inverted and shifted left by three bits.
 * So pthread_getcpuclockid tells the tid with no system call.
 */
static inline int32_t ht_tid_of_clock(int clock)
{
	return (int32_t)(~(uint32_t)clock >> 3);
}

/* The row's sample, as the process with this id would make it. */
struct ht_kernel_call ht_sample_call(const struct ht_system_call *row, long pid);
bool ht_call_matches(const struct ht_system_call *row, const struct ht_kernel_call *call);
/* The first row in the set that has one of these needs, or NULL. */
const struct ht_system_call *ht_first_needed(const struct ht_call_set *set, unsigned needs);

#define HT_SANDBOX_REMEDY " (libheaptrace(7) lists the system calls to allow)"

/* Names forbidden calls, with commas between them, for a program that inherits the filter. */
#define HT_FORBIDDEN_CALLS_NAME "HEAPTRACE_FORBIDDEN_CALLS"
void ht_add_named_calls(struct ht_call_set *set, const char *names);
bool ht_has_named_call(const struct ht_call_set *set, const char *name);
