// build: mkdir -p rp
// build: gcc $FLAGS -fPIC -shared -DPLUGIN "$SOURCE" -o rp/librp_plugin.so
// build: gcc $FLAGS "$SOURCE" -o dlopen_runpath -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN/rp'
// expect: 40 calls of 104 bytes in marked_site

/*
 * dlopen of a bare name searches the RUNPATH of the object that called it. A tracer that wraps
 * dlopen becomes the caller, and the plugin is no longer found.
 */
#include <dlfcn.h>

#ifdef PLUGIN
#define MARKED_SIZE 104
#endif
#include "tests/lib/check.h"

#ifdef PLUGIN
unsigned long run(int n)
{
	while (n--)
		free(marked_site());
	return calls;
}
#else
int main(void)
{
	void *plugin = dlopen("librp_plugin.so", RTLD_NOW);
	CHECK(plugin != NULL);
	unsigned long (*run)(int) = (unsigned long (*)(int))dlsym(plugin, "run");
	CHECK(run && run(40) == 40);
	puts("ok");
	return 0;
}
#endif
