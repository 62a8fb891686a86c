#include "preload/shim/base/fork_watch.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/session.h"

enum {
	FASTEST_FORK_US = 50
};

bool ht_watches_for_forks;
/* It holds its own address, which tells it from whatever a child has mapped in its place. */
static void **_Atomic parent_page;

bool ht_wipe_on_fork(void)
{
	return ht_syscall(SYS_madvise, &ht_process, sizeof(ht_process), MADV_WIPEONFORK) == 0;
}

static bool is_in_parent(void **page)
{
	return ht_is_readable((uintptr_t)page) && *page == page;
}

void ht_fork_watch_start(void)
{
	ht_watches_for_forks = !ht_wipe_on_fork();
	if (!ht_watches_for_forks || is_in_parent(parent_page))
		return;
	void **page = ht_map(sizeof(*page));
	if (page) {
		*page = page;
		ht_syscall(SYS_madvise, page, sizeof(*page), MADV_DONTFORK);
	}
	parent_page = page;
}

static uint32_t now_us(void)
{
	int saved = errno;
	struct timespec now = { 0 };
	clock_gettime(CLOCK_MONOTONIC, &now);
	errno = saved;
	return (uint32_t)now.tv_sec * 1000000 + (uint32_t)now.tv_nsec / 1000;
}

void ht_fork_watch_check(void)
{
	void **page = parent_page;
	if (!page || !ht_session_is_connected() || !ht_process.is_initialized)
		return;
	uint32_t now = now_us();
	if (now - ht_self.last_hook_us < FASTEST_FORK_US) {
		ht_self.last_hook_us = now;
		return;
	}
	/* The page also seems to be missing if a filter keeps us from looking. */
	if (!is_in_parent(page) && ht_is_readable((uintptr_t)&parent_page)) {
		parent_page = NULL;
		memset(&ht_process, 0, sizeof(ht_process));
	}
	ht_self.last_hook_us = now_us();
}
