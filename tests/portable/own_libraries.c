/* Loads each library that is named, and prints where the loader found it. */
#include <dlfcn.h>
#include <link.h>

#include "tests/lib/check.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const struct link_map *map = dlopen(argv[i], RTLD_NOW);
		puts(map ? map->l_name : "nowhere");
	}
	return 0;
}
