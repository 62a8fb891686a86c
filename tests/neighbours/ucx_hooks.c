/* Asks UCX to report unmapped memory, and checks that it hears of munmap and of free. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>

#include "tests/lib/check.h"

enum {
	MAPPED = 8 << 20,
	ALLOCATED = 64 << 20
};

static volatile size_t unmapped;

static void on_event(ucm_event_type_t type, ucm_event_t *event, void *unused)
{
	unmapped += event->vm_unmapped.size;
}

__attribute__((noinline)) static void *map_site(void)
{
	return memset(mmap(NULL, MAPPED, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1);
}

__attribute__((noinline)) static void *malloc_site(void)
{
	return memset(malloc(ALLOCATED), 1, 1);
}

int main(void)
{
	/* UCX 1.18 deadlocks if it first needs mremap while it patches. Older ones take no address.
	 */
	void *(*volatile remap)(void *, size_t, size_t, int, void *) = (void *)ucm_orig_mremap;
	CHECK(remap(NULL, 0, 0, 0, NULL) == MAP_FAILED);
	/* It also aborts if libnuma's constructor runs after malloc has been patched. */
	CHECK(dlopen("libnuma.so.1", RTLD_NOW));
	CHECK(ucm_set_event_handler(UCM_EVENT_VM_UNMAPPED, 0, on_event, NULL) == UCS_OK);
	unmapped = 0;
	munmap(map_site(), MAPPED);
	CHECK(unmapped >= MAPPED);
	unmapped = 0;
	void *volatile block = malloc_site();
	free(block);
	CHECK(unmapped >= ALLOCATED);
}
