/*
 * Loads each library in turn, prints where its descend() is, and calls that at two depths.
 * usage: reloaded_frames LIBRARY...
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	CALLS = 100
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void *(*descend)(int) = library ? dlsym(library, "descend") : NULL;
		if (!descend)
			return 1;
		printf("%p\n", (void *)descend);
		for (int call = 0; call < CALLS; call++)
			free(descend(call % 2 ? 3 : 7));
		dlclose(library);
	}
	return 0;
}
