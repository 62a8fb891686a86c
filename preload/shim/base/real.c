#include "preload/shim/base/real.h"

#include "preload/shim/base/versions.h"

struct ht_real ht_real;
bool ht_has_thread_sanitizer;

#ifdef HT_SPAWN_VERSION
/* If the next definition has no version, it would take the old callers too. */
static void *find_old_spawn(const char *name, void *next)
{
	bool has_versions = dlvsym(RTLD_NEXT, name, HT_SPAWN_VERSION) == next;
	void *old = has_versions ? dlvsym(RTLD_NEXT, name, HT_FIRST_VERSION) : NULL;
	return old ? old : next;
}
#endif
_Static_assert(offsetof(struct ht_real, syscall) == 0,
	       "the hook for syscall reads the first member");

void ht_real_resolve(void *(*find)(const char *name))
{
#define RESOLVE(name) ht_real.name = find(#name);
	HT_REAL_FUNCTIONS(RESOLVE)
#ifndef __LP64__
	ht_real.mmap = find("mmap64"); /* Our off_t has 64 bits. */
#endif
#ifdef HT_SPAWN_VERSION
	ht_real.old_posix_spawn = find_old_spawn("posix_spawn", ht_real.posix_spawn);
	ht_real.old_posix_spawnp = find_old_spawn("posix_spawnp", ht_real.posix_spawnp);
#endif
}
