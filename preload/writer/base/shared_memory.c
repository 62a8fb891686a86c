#include "preload/writer/base/shared_memory.h"

#include <stdlib.h>
#include <unistd.h>

#include "preload/writer/base/failure.h"

#define END_STRING(array) ((array)[sizeof(array) - 1] = '\0')

void ht_copy_start(struct ht_start *copy, const struct ht_start *shared)
{
	ht_copy_shared(copy, shared, sizeof(*copy));
	END_STRING(copy->program);
	END_STRING(copy->command);
	END_STRING(copy->suppressions);
	if (copy->command_size > sizeof(copy->command))
		copy->command_size = sizeof(copy->command);
}

void ht_copy_module_change(struct ht_module_change *copy, const struct ht_module_change *shared)
{
	ht_copy_shared(copy, shared, sizeof(*copy));
	END_STRING(copy->name);
	if (copy->build_id_size > HT_MAX_BUILD_ID)
		copy->build_id_size = 0;
}

struct ht_module_change *ht_keep_module_change(const struct ht_module_change *change)
{
	struct ht_module_change *copy = malloc(ht_module_change_size(change));
	ht_check_memory(copy);
	return memcpy(copy, change, ht_module_change_size(change));
}

/* The kernel marks a robust mutex when its owner dies, which is how the shim learns of that. */
void ht_alive_mutex_lock(struct ht_control *control)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	if (pthread_mutex_init(&control->writer_alive, &attributes) != 0) {
		control->lacks_robust_mutexes = true;
		pthread_mutex_init(&control->writer_alive, NULL);
	}
	pthread_mutexattr_destroy(&attributes);
	control->writer_pid = getpid();
	pthread_mutex_lock(&control->writer_alive);
}

/*
 * A robust mutex holds the links of a list, and pthread_mutex_unlock() would write to wherever they
 * point by now. The shim looks only at the lock word.
 */
void ht_alive_mutex_release(struct ht_control *control)
{
	__atomic_store_n(&control->writer_alive.__data.__lock, 0, __ATOMIC_RELEASE);
}
