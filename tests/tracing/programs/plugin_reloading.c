/*
 * With -DSITE=name, a plugin that allocates once each in its constructor, run() and destructor.
 * Otherwise the host, which loads, runs and unloads each plugin in turn. Plugins that reuse an
 * address must each get their own names and unwind rules.
 * usage: plugin_reloading relative|memory|replaced|namespace|deepbind|resident PLUGIN...
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "tests/lib/check.h"

#ifdef SITE
__attribute__((constructor, destructor)) static NOINLINE void SITE(void)
{
	char frame[FRAME];
	void *block = malloc(123);
	KEEP(block);
	KEEP(frame);
	free(block);
}

void run(void)
{
	SITE();
	KEEP(run);
}
#else
static void *load(const char *way, char *path)
{
	char name[256];
	if (strcmp(way, "relative") == 0) {
		snprintf(name, sizeof(name), ".%s", strrchr(path, '/'));
		CHECK(chdir(dirname(path)) == 0);
		void *plugin = dlopen(name, RTLD_NOW);
		CHECK(chdir("/") == 0);
		return plugin;
	}
	if (strcmp(way, "memory") == 0) {
		int file = open(path, O_RDONLY), copy = memfd_create("plugin", 0);
		CHECK(sendfile(copy, file, NULL, 1 << 30) > 0 && close(file) == 0);
		snprintf(name, sizeof(name), "/proc/self/fd/%d", copy);
		return dlopen(name, RTLD_NOW);
	}
	if (strcmp(way, "replaced") == 0) {
		CHECK(link(path, "current.so") == 0);
		void *plugin = dlopen("./current.so", RTLD_NOW);
		CHECK(unlink("current.so") == 0);
		return plugin;
	}
	if (strcmp(way, "namespace") == 0)
		return dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
	return dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		if (strcmp(argv[1], "resident") == 0) {
			CHECK(dlopen(argv[i], RTLD_NOW));
			continue;
		}
		void *plugin = load(argv[1], argv[i]);
		CHECK(plugin);
		((void (*)(void))dlsym(plugin, "run"))();
		CHECK(dlclose(plugin) == 0);
	}
	return 0;
}
#endif
