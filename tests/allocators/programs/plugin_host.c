/*
 * Loads each library that is named, calls its plugin_work(), and unloads it if "close" follows. It
 * tests allocators and API calls that arrive by dlopen.
 */
#include <dlfcn.h>
#include <string.h>

#include "tests/lib/check.h"

int main(int argc, char **argv)
{
	void *library = NULL;
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "close") == 0) {
			CHECK(library && dlclose(library) == 0);
			continue;
		}
		CHECK(library = dlopen(argv[i], RTLD_LAZY));
		((void (*)(void))dlsym(library, "plugin_work"))();
	}
	return 0;
}
