/*
 * Lets a program report the blocks of its own memory pools to heaptrace, pause the recording, give
 * names to moments in it, and scan for leaks. There is no library to link, and the macros do
 * nothing unless the program is being traced. See heaptrace.h(3).
 */
#ifndef HEAPTRACE_H
#define HEAPTRACE_H

#include <stddef.h>

/* Records that a pool has allocated `block`, with the caller's stack. */
#define heaptrace_report_alloc(block, size) (heaptrace_now_()->report_alloc((block), (size)))
/* Records that a pool has resized `old`. Pass realloc's two arguments, and then its result. */
#define heaptrace_report_realloc(old, size, block) \
	(heaptrace_now_()->report_realloc((old), (size), (block)))
/* Records the release of `block`. Call this before another thread can get the same address. */
#define heaptrace_report_free(block) (heaptrace_now_()->report_free(block))

/*
 * Between these calls, allocations are not recorded on any thread. Releases of blocks that were
 * recorded earlier are still recorded, so those blocks do not look leaked.
 */
#define heaptrace_pause() (heaptrace_now_()->pause_recording())
#define heaptrace_resume() (heaptrace_now_()->resume_recording())

/* Names the current moment. heaptrace-analyze accepts the name wherever it accepts a time. */
#define heaptrace_mark(name) (heaptrace_now_()->set_mark(name))

/*
 * Adds a scan for leaks to the recording. Every thread stands still meanwhile. Returns the number
 * of unreachable bytes as a long, before suppressions, or -1 if there was no scan.
 */
#define heaptrace_scan() (heaptrace_scanner_now_()())

/* The rest of this file is private, and programs must not use it directly. */

#define HEAPTRACE_NOTE_NAME_ "heaptrace"
#define HEAPTRACE_NOTE_TYPE_ 1
#define HEAPTRACE_SCANNER_NOTE_TYPE_ 2

struct heaptrace_tracer_ {
	void (*report_alloc)(const void *, size_t);
	void (*report_realloc)(const void *, size_t, const void *);
	void (*report_free)(const void *);
	void (*pause_recording)(void);
	void (*resume_recording)(void);
	void (*set_mark)(const char *);
};

typedef long heaptrace_scanner_(void);

#ifndef HEAPTRACE_TYPES_ONLY_

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Each executable or library has its own copy of this pointer, which is null unless the program is
 * traced. The ELF note below holds the pointer's offset, so that heaptrace can find the pointer and
 * store its table of functions there. A weak function would not work with every linker or after
 * attaching to a running process, and dlsym is not safe inside malloc or a signal handler.
 */
extern const struct heaptrace_tracer_ *heaptrace_tracer_1_;
__attribute__((weak, used, visibility("hidden")))
const struct heaptrace_tracer_ *heaptrace_tracer_1_;
/* This has a note of its own, so that it stays null under a heaptrace that cannot scan. */
extern heaptrace_scanner_ *heaptrace_scanner_1_;
__attribute__((weak, used, visibility("hidden"))) heaptrace_scanner_ *heaptrace_scanner_1_;

__asm__(".pushsection .note.heaptrace, \"a\", %note\n"
	".balign 4\n"
	".4byte 10, 4, 1\n"
	".asciz \"heaptrace\"\n"
	".balign 4\n"
	".hidden heaptrace_tracer_1_\n"
	".4byte heaptrace_tracer_1_ - .\n"
	".4byte 10, 4, 2\n"
	".asciz \"heaptrace\"\n"
	".balign 4\n"
	".hidden heaptrace_scanner_1_\n"
	".4byte heaptrace_scanner_1_ - .\n"
	".popsection");

static __inline__ void heaptrace_skip_alloc_(const void *block, size_t size)
{
	(void)block, (void)size;
}

static __inline__ void heaptrace_skip_realloc_(const void *old, size_t size, const void *block)
{
	(void)old, (void)size, (void)block;
}

static __inline__ void heaptrace_skip_free_(const void *block)
{
	(void)block;
}

static __inline__ void heaptrace_skip_(void)
{
}

static __inline__ void heaptrace_skip_mark_(const char *name)
{
	(void)name;
}

static __inline__ const struct heaptrace_tracer_ *heaptrace_now_(void)
{
	static const struct heaptrace_tracer_ nobody = {
		heaptrace_skip_alloc_, heaptrace_skip_realloc_, heaptrace_skip_free_,
		heaptrace_skip_,       heaptrace_skip_,		heaptrace_skip_mark_
	};
	/* Acquire, matched by the release store with which heaptrace sets the pointer. */
	const struct heaptrace_tracer_ *tracer =
		__atomic_load_n(&heaptrace_tracer_1_, __ATOMIC_ACQUIRE);
	return tracer ? tracer : &nobody;
}

static __inline__ long heaptrace_skip_scan_(void)
{
	return -1;
}

static __inline__ heaptrace_scanner_ *heaptrace_scanner_now_(void)
{
	heaptrace_scanner_ *scanner = __atomic_load_n(&heaptrace_scanner_1_, __ATOMIC_ACQUIRE);
	return scanner ? scanner : heaptrace_skip_scan_;
}

#ifdef __cplusplus
}
#endif

#endif
#endif
