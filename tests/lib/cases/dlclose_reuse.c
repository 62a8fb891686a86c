// build: gcc $FLAGS -fPIC -shared -DSITE=decoy_site -DPAD=4000 -DSIZE=999 "$SOURCE" -o reuse_a.so
// build: gcc $FLAGS -fPIC -shared -DSITE=marked_site -DPAD=200 -DSIZE=303 "$SOURCE" -o reuse_b.so
// build: gcc $FLAGS "$SOURCE" -o dlclose_reuse -ldl
// expect: 50 calls of 303 bytes in marked_site

/*
 * Plugin A (decoy_site: 30 calls of 999 bytes) is unloaded and plugin B lands on its addresses
 * with the same code layout but a smaller frame. Caches keyed on the address alone give B's
 * allocations A's name and A's unwind rule.
 */
#include <dlfcn.h>

#include "tests/lib/check.h"

#ifdef SITE
__attribute__((noinline, visibility("hidden"))) void *SITE(void)
{
	char pad[PAD];
	void *p = malloc(SIZE);
	__asm__ volatile("" : : "r"(p), "r"(pad) : "memory");
	return p;
}

void run(int n)
{
	while (n--)
		free(SITE());
}
#else
__attribute__((noinline)) static void *use_plugin(const char *path, int n)
{
	void *h = dlopen(path, RTLD_NOW);
	CHECK(h != NULL);
	void (*run)(int) = (void (*)(int))dlsym(h, "run");
	CHECK(run != NULL);
	run(n);
	CHECK(dlclose(h) == 0);
	return (void *)run;
}

int main(void)
{
	void *a = use_plugin("./reuse_a.so", 30);
	void *b = use_plugin("./reuse_b.so", 50);
	if (a != b)
		fputs("note: the address was not reused, so this run proves little\n", stderr);
	puts("ok");
	return 0;
}
#endif
