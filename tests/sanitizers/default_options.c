/*
 * The sanitizers' options for every program of an --enable-sanitizers build. They are compiled in
 * because the writer gets a filtered environment and has no standard error. Each report goes to a
 * file in REPORT_DIRECTORY, and `make check-sanitized` fails if it finds one there.
 */

/* The Makefile gives the real one. */
#ifndef REPORT_DIRECTORY
#define REPORT_DIRECTORY "."
#endif

/* No program of ours exits with 99, so a test that expects a refusal cannot accept a report. */
#define COMMON_OPTIONS "log_path='" REPORT_DIRECTORY "/report' log_exe_name=1 exitcode=99"

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
const char *__tsan_default_options(void);

/*
 * The runtimes have weak versions of the functions below, so these alone would not make the linker
 * take this file from its archive. The Makefile asks for this symbol instead.
 */
const char ht_sanitizer_defaults = 0;

const char *__asan_default_options(void)
{
	/* Our code handles a null result from malloc, and damaged input is meant to reach that. */
	return COMMON_OPTIONS " allocator_may_return_null=1 detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
	return COMMON_OPTIONS " print_stacktrace=1";
}

const char *__tsan_default_options(void)
{
	return COMMON_OPTIONS " atexit_sleep_ms=0";
}
