/*
 * Some threads allocate while the main one loads and unloads a library, and then does as MODE says.
 * usage: loader_rivals MODE ROUNDS
 *   list  allocates in a callback of dl_iterate_phdr
 *   wait  waits in such a callback until the other threads have allocated
 *   fork  has a child allocate, and use libunwind for itself
 *   load  nothing more
 */
#define MARKED_SIZE 100
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>

#include "tests/lib/check.h"

static void *allocate(void *unused)
{
	for (;;)
		free(marked_site());
	return unused;
}

static int list_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	char *name = strdup(module->dlpi_name);
	KEEP(name);
	free(name);
	return 0;
}

static int await_allocations(struct dl_phdr_info *module, size_t size, void *unused)
{
	for (unsigned long before = __atomic_load_n(&calls, __ATOMIC_RELAXED);
	     __atomic_load_n(&calls, __ATOMIC_RELAXED) < before + 4;)
		sched_yield();
	return 1;
}

static void run_child(int (*backtrace)(void **, int))
{
	pid_t child = fork();
	if (!child) {
		void *addresses[8];
		free(marked_site());
		_exit(backtrace && backtrace(addresses, 8) < 3);
	}
	int status;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_NOLOAD);
	int (*backtrace)(void **, int) = library ? dlsym(library, "unw_backtrace") : NULL;
	pthread_t thread;
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);
	for (int round = 0; round < atoi(argv[2]); round++) {
		CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
		if (!strcmp(argv[1], "list"))
			dl_iterate_phdr(list_module, NULL);
		if (!strcmp(argv[1], "wait"))
			dl_iterate_phdr(await_allocations, NULL);
		if (!strcmp(argv[1], "fork"))
			run_child(backtrace);
	}
	puts("done");
}
