/*
 * A stand-in for builds of jemalloc between releases: it has the tree of mallctl names that the
 * shim looks for, and calls the hooks with the number that -DMALLOCX gives for mallocx. As in
 * Redis's copy, one entry point leaves the work to another. main() makes 4 calls that peak at 5,000
 * bytes. usage: fake_jemalloc mallocx|realloc|unknown     (the first kind of call to make)
 */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/lib/check.h"

#ifndef MALLOCX
#define MALLOCX 7
#endif
#ifndef OPTION
#define OPTION "unset"
#endif

enum {
	MALLOC = 0,
	REALLOC = MALLOCX + 1,
	RALLOCX = MALLOCX + 2,
	UNKNOWN = 40,
	RELEASE_BY_REALLOC = 3,
	SLOT_BYTES = 8192
};

static struct {
	void (*alloc)(void *extra, int kind, void *block, uintptr_t result, uintptr_t *arguments);
	void (*release)(void *extra, int kind, void *block, uintptr_t *arguments);
	void *resize;
	void *extra;
} hooks;

struct control_node {
	uintptr_t is_named;
	const char *name;
	size_t child_count;
	const struct control_node *children;
	int (*control)(void *, const size_t *, size_t, void *, size_t *, void *, size_t);
};

static int refuse(void *thread, const size_t *path, size_t length, void *old, size_t *old_size,
		  void *new, size_t new_size)
{
	return 1;
}

static int install(void *thread, const size_t *path, size_t length, void *old, size_t *old_size,
		   void *new, size_t new_size)
{
	if (hooks.alloc)
		return 1;
	memcpy(&hooks, new, sizeof(hooks));
	*(void **)old = &hooks;
	return 0;
}

#define LEAF(name, control)               \
	{                                 \
		1, name, 0, NULL, control \
	}
#define BRANCH(name, count, ...)                              \
	{                                                     \
		1, name, count, (const struct control_node[]) \
		{                                             \
			__VA_ARGS__                           \
		}                                             \
	}

__attribute__((used)) const struct control_node root[] = {
	LEAF("version", refuse),
	LEAF("epoch", refuse),
	BRANCH("thread", 1, LEAF("allocated", refuse)),
	BRANCH("config", 1, LEAF("stats", refuse)),
	BRANCH("opt", 2, LEAF("narenas", refuse), LEAF(OPTION, refuse)),
	BRANCH("arenas", 1, LEAF("quantum", refuse)),
	BRANCH("stats", 1, LEAF("active", refuse)),
	BRANCH("experimental", 1,
	       BRANCH("hooks", 2, LEAF("install", install), LEAF("remove", refuse))),
	{ 0 }
};

/* The shim searches only the modules that import these. */
__attribute__((used)) void *const imports[] = { madvise, pthread_key_create };

static NOINLINE void *je_work(int kind, uintptr_t first, uintptr_t second)
{
	void *block = mmap(NULL, SLOT_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t arguments[4] = { first, second };
	hooks.alloc(hooks.extra, kind, block, (uintptr_t)block, arguments);
	if (kind == REALLOC || kind == RALLOCX)
		hooks.release(hooks.extra, RELEASE_BY_REALLOC, (void *)first, arguments);
	KEEP(arguments);
	return block;
}

static NOINLINE void *je_call_with_usize(int kind, uintptr_t first, uintptr_t second)
{
	void *block = je_work(kind, first, second);
	KEEP(block);
	return block;
}

static NOINLINE void *zmalloc_usable(int kind, uintptr_t first, uintptr_t second)
{
	void *block = je_call_with_usize(kind, first, second);
	KEEP(block);
	return block;
}

static NOINLINE void je_release(void *block)
{
	uintptr_t arguments[3] = { (uintptr_t)block };
	hooks.release(hooks.extra, 0, block, arguments);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && hooks.alloc);
	if (strcmp(argv[1], "unknown") == 0)
		je_release(zmalloc_usable(UNKNOWN, 77777, 0));
	void *first = zmalloc_usable(strcmp(argv[1], "mallocx") ? MALLOC : MALLOCX, 500, 0);
	first = zmalloc_usable(REALLOC, (uintptr_t)first, 1000);
	void *second = zmalloc_usable(MALLOCX, 1000, 64);
	second = zmalloc_usable(RALLOCX, (uintptr_t)second, 4000);
	je_release(first);
	je_release(second);
	return 0;
}
