/*
 * With AREA_BYTES, a plugin with that much initial-exec TLS. Otherwise a program with OWN_BYTES of
 * TLS, which prints the first of its arguments that it can load, and uses it on two threads.
 */
#ifdef AREA_BYTES
static __thread char area[AREA_BYTES] __attribute__((tls_model("initial-exec"), aligned(8)));

void fill_area(void)
{
	for (volatile int i = 0; i < AREA_BYTES; i++)
		((volatile char *)area)[i] = -1;
}
#else
#define MARKED_SIZE 100
#include <dlfcn.h>
#include <pthread.h>

#include "tests/lib/check.h"

#if OWN_BYTES
__thread char own[OWN_BYTES];
#endif

static void *use_plugin(void *plugin)
{
	((void (*)(void))dlsym(plugin, "fill_area"))();
	free(marked_site());
	return NULL;
}

int main(int argc, char **argv)
{
	void *plugin = NULL;
	while (!plugin && *++argv)
		plugin = dlopen(*argv, RTLD_NOW);
	CHECK(plugin);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, use_plugin, plugin) == 0);
	pthread_join(thread, NULL);
	use_plugin(plugin);
	puts(*argv);
}
#endif
