/*
 * Allocates 10 blocks, has each plugin that is named do the same, and prints the version of its
 * glibc. Built as a library, it is such a plugin.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>

#define MARKED_SIZE 234
#include "tests/lib/check.h"

#ifdef OWN_MALLOC /* None ends in a tail call, which would show the hook who called it. */
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

NOINLINE void *malloc(size_t size)
{
	void *block = NEXT(malloc)(size);
	KEEP(block);
	return block;
}

NOINLINE void *calloc(size_t count, size_t size)
{
	void *block = NEXT(calloc)(count, size);
	KEEP(block);
	return block;
}

NOINLINE void free(void *block)
{
	NEXT(free)(block);
	KEEP(NULL);
}
#endif

void work(void);

void work(void)
{
	for (volatile int i = 0; i < 10; i++)
		free(marked_site());
}

int main(int argc, char **argv)
{
	work();
	for (int i = 1; i < argc; i++) {
		void *plugin = dlopen(argv[i], RTLD_NOW);
		CHECK(plugin);
		((void (*)(void))dlsym(plugin, "work"))();
		CHECK(dlclose(plugin) == 0);
	}
	puts(gnu_get_libc_version());
	return 0;
}
