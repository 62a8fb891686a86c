/* What the programs here share. The first argument of each names a scenario. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/lib/check.h"

#define MIB ((size_t)1 << 20)
#define PAGE ((size_t)getpagesize())
#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static const char *parameter;

static inline void keep(const void *pointer)
{
	__asm__ volatile("" : : "r"(pointer) : "memory");
}

static inline void *touch(void *memory, size_t size)
{
	keep(memset(memory, 1, size));
	return memory;
}

/* These two are macros so that their users are the call sites. */
#define map_anonymous(size, protection)                                                          \
	({                                                                                       \
		char *mapped = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
		REQUIRE(mapped != MAP_FAILED);                                                   \
		mapped;                                                                          \
	})

#define spawn(routine, argument, attributes)                                           \
	({                                                                             \
		pthread_t spawned;                                                     \
		REQUIRE(pthread_create(&spawned, attributes, routine, argument) == 0); \
		spawned;                                                               \
	})

/* Copies a file to standard output, without changing the address space. */
static inline void show(const char *path)
{
	char text[4096];
	int fd = open(path, O_RDONLY);
	for (ssize_t size; (size = read(fd, text, sizeof(text))) > 0;)
		REQUIRE(write(STDOUT_FILENO, text, (size_t)size) == size);
	close(fd);
}

static inline void wait_for_test(void)
{
	char byte;
	REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0);
}

/* scenarios ends with a NULL name. */
static inline int run_scenario(const struct scenario *scenarios, char **argv)
{
	parameter = argv[2];
	find_scenario(scenarios, argv[1])->run();
	return 0;
}
