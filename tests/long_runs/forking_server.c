/*
 * Forks COUNT children, each of which keeps a block, prints its id and waits for the input to end.
 * usage: forking_server COUNT [daemon | PLUGIN]
 * As a daemon it first forks, and lets its parent end. With a plugin, the children load it.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "tests/lib/check.h"

NOINLINE void serve_connection(const char *plugin)
{
	static void *volatile kept[2];
	kept[0] = strdup("a connection");
	if (plugin)
		kept[1] = ((void *(*)(void))dlsym(dlopen(plugin, RTLD_NOW), "plugin_site"))();
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	CHECK(kept[0] && getchar() == EOF);
}

int main(int argc, char **argv)
{
	bool is_daemon = argc > 2 && !strcmp(argv[2], "daemon");
	CHECK(!is_daemon || daemon(true, true) == 0);
	for (int count = atoi(argv[1]); count--;) {
		if (is_daemon)
			usleep(100000);
		if (fork() == 0) {
			serve_connection(is_daemon ? NULL : argv[2]);
			return 0;
		}
	}
	while (wait(NULL) > 0)
		continue;
}
