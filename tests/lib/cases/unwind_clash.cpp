// build: g++ $FLAGS -fPIC -shared -pthread -DPLUGIN "$SOURCE" -o clash_plugin.so
// build: gcc -x c $FLAGS "$SOURCE" -o unwind_clash -ldl
// expect: 20 calls of 111 bytes in marked_site

/*
 * A plain C host (no libgcc_s of its own) loads a C++ plugin whose thread leaves through
 * pthread_exit. glibc unwinds it with libgcc_s; if the tracer put libunwind's _Unwind_* symbols
 * first in the lookup order the two unwinders get mixed. Half the calls come from a destructor.
 */
#include <dlfcn.h>
#include <pthread.h>

#ifdef PLUGIN
#define MARKED_SIZE 111
#endif
#include "tests/lib/check.h"

#ifdef PLUGIN
static int destructors_run;
struct AllocatingGuard {
	~AllocatingGuard()
	{
		free(marked_site());
		destructors_run++;
	}
};

static void *worker(void *)
{
	AllocatingGuard g;
	free(marked_site());
	pthread_exit(nullptr);
}

extern "C" void run()
{
	for (int i = 0; i < 10; i++) {
		pthread_t t;
		CHECK(pthread_create(&t, nullptr, worker, nullptr) == 0);
		pthread_join(t, nullptr);
	}
	CHECK(destructors_run == 10);
	CHECK(calls == 20);
}
#else
int main(void)
{
	void *h = dlopen("./clash_plugin.so", RTLD_NOW);
	CHECK(h != NULL);
	void (*run)(void) = (void (*)(void))dlsym(h, "run");
	CHECK(run != NULL);
	run();
	puts("ok");
	return 0;
}
#endif
