#include "preload/writer/base/threads.h"

#include <pthread.h>

int ht_start_thread(const char *name, size_t stack_bytes, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	/* The default follows the program's ulimit -s. */
	pthread_attr_setstacksize(&attributes, stack_bytes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	int errnum = pthread_create(&thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	if (!errnum)
		pthread_setname_np(thread, name);
	return errnum;
}
