#include "preload/shim/lifecycle/loader_lock.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "preload/shim/base/system.h"
#include "preload/shim/elf/loader.h"

/* The one that dl_iterate_phdr holds. fork resets the loader's other locks, but not this. */
static pthread_mutex_t *_Atomic list_lock;
static _Atomic int serving_tid; /* The thread that serves a request, or 0. */

static void release_in_child(void)
{
	int tid = atomic_exchange(&serving_tid, 0);
	pthread_mutex_t *lock = list_lock;
	/* It has no owner while it is being taken or released. */
	if (tid && lock && (lock->__data.__owner == tid || !lock->__data.__owner))
		*lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

struct loader_state {
	char *start;
	size_t size;
};

/* Its offset differs between releases, so search for the mutex that we hold in this callback. */
static int find_list_lock(struct dl_phdr_info *module, size_t size, void *argument)
{
	(void)module, (void)size;
	const struct loader_state *state = argument;
	for (size_t at = 0; at + sizeof(pthread_mutex_t) <= state->size; at += sizeof(void *)) {
		pthread_mutex_t *lock = (void *)(state->start + at);
		if (lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE && lock->__data.__count == 1 &&
		    lock->__data.__owner == serving_tid && lock->__data.__nusers == 1)
			list_lock = lock;
	}
	return 1;
}

void ht_loader_lock_guard_begin(void)
{
	static bool has_looked;
	serving_tid = (int)ht_syscall(SYS_gettid);
	if (has_looked)
		return;
	has_looked = true;
	Dl_info info;
	const ElfW(Sym) *symbol = NULL;
	char *state = ht_program_symbol("_rtld_global");
	if (state && dladdr1(state, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	    pthread_atfork(NULL, NULL, release_in_child) == 0)
		dl_iterate_phdr(find_list_lock, &(struct loader_state){ state, symbol->st_size });
}

void ht_loader_lock_guard_end(void)
{
	serving_tid = 0;
}
