/*
 * A preloaded library that, like libfaketime, reads its settings on the first call that it
 * intercepts, and keeps them. Its destructor prints them, which shows whether the shim called it
 * before the environment was ready.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const char *setting;

static void *next(const char *name)
{
	if (!setting && !(setting = getenv("SETTING")))
		setting = "no environment";
	return dlsym(RTLD_NEXT, name);
}

#define FORWARD(name)                                                          \
	long name(long a, long b, long c, long d, long e, long f, long g)      \
	{                                                                      \
		return ((__typeof__(name) *)next(#name))(a, b, c, d, e, f, g); \
	}

FORWARD(fstat)
#ifdef __x86_64__ /* Elsewhere the shim needs this to start. */
FORWARD(syscall)
#endif

__attribute__((destructor)) static void report(void)
{
	next("fstat");
	puts(setting);
}
