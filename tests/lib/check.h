/*
 * What C test programs share. Define MARKED_SIZE first to get marked_site(), whose calls the tests
 * count.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)                                                             \
	do {                                                                         \
		if (!(condition)) {                                                  \
			fprintf(stderr, "FAIL line %d: %s\n", __LINE__, #condition); \
			_exit(1);                                                    \
		}                                                                    \
	} while (0)

/* Keeps the call that made the pointer from being elided or becoming a tail call. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define NOINLINE __attribute__((noinline, noclone))

/* For a program that does one of several things, by name. The list ends with a null name. */
struct scenario {
	const char *name;
	void (*run)(void);
};
#define SCENARIO(function)          \
	{                           \
#function, function \
	}

static inline const struct scenario *find_scenario(const struct scenario *scenario,
						   const char *name)
{
	for (; scenario->name; scenario++)
		if (strcmp(scenario->name, name) == 0)
			return scenario;
	abort();
}

#ifdef MARKED_SIZE
static unsigned long calls;

#ifdef __cplusplus
extern "C" void *marked_site(void);
#endif

NOINLINE void *marked_site(void)
{
	void *block = malloc(MARKED_SIZE);
	KEEP(block);
	__atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
	return block;
}
#endif
