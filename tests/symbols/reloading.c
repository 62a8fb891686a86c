/*
 * With PLUGIN, a plugin that allocates in a function of that name. Otherwise a program that carries
 * out steps:
 *   reload ROUNDS A B  copies A and B in turn over ./current.so, and loads, calls and unloads that
 *   call FILE          loads a plugin and calls it
 *   become USER        changes its user and group
 *   wait               prints a line, and reads one
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>

#include "tests/lib/check.h"

#ifdef PLUGIN
NOINLINE void PLUGIN(void)
{
	void *block = malloc(1111);
	KEEP(block);
}

void entry(void)
{
	PLUGIN();
	KEEP(0);
}
#else
/* In place, as cp does it. */
static void copy(const char *from, const char *to)
{
	char bytes[65536];
	int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0755);
	for (ssize_t size; (size = read(in, bytes, sizeof(bytes))) > 0;)
		CHECK(write(out, bytes, (size_t)size) == size);
	CHECK(close(in) == 0 && close(out) == 0);
}

static void *call(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin);
	((void (*)(void))dlsym(plugin, "entry"))();
	return plugin;
}

int main(int argc, char **argv)
{
	while (*++argv) {
		if (!strcmp(*argv, "reload")) {
			for (int round = 0; round < atoi(argv[1]); round++) {
				copy(argv[2 + round % 2], "current.so");
				dlclose(call("./current.so"));
			}
			argv += 3;
		} else if (!strcmp(*argv, "call")) {
			call(*++argv);
		} else if (!strcmp(*argv, "become")) {
			unsigned id = (unsigned)atoi(*++argv);
			CHECK(setgroups(0, NULL) == 0 && setgid(id) == 0 && setuid(id) == 0);
		} else {
			CHECK(write(STDOUT_FILENO, "\n", 1) == 1 && getchar() == '\n');
		}
	}
}
#endif
