#include "preload/shim/base/own_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "preload/shim/base/system.h"

#ifdef SYS_mmap2
#define SYS_MAP SYS_mmap2
#else
#define SYS_MAP SYS_mmap
#endif

enum {
	MAX_LISTED = 128,
	MAX_WATCHED = 256
};

/* Only the earliest fit, but those are the ones that outlive a fork. A start of 0 is unused. */
static struct {
	_Atomic uintptr_t start;
	size_t size;
} listed[MAX_LISTED];

static ht_own_memory_listener *_Atomic current_listener;

void ht_own_memory_listen(ht_own_memory_listener *listener)
{
	current_listener = listener;
}

void ht_own_memory_visit(ht_own_memory_listener *listener)
{
	for (size_t i = 0; i < MAX_LISTED; i++)
		if (listed[i].start)
			listener(listed[i].start, listed[i].size);
}

void ht_own_memory_report(uintptr_t start, size_t size)
{
	ht_own_memory_listener *listener = current_listener;
	if (listener)
		listener(start, size);
}

void ht_own_memory_add(uintptr_t start, size_t size)
{
	for (size_t i = 0; i < MAX_LISTED; i++) {
		uintptr_t unused = 0;
		if (!listed[i].start &&
		    atomic_compare_exchange_strong(&listed[i].start, &unused, start)) {
			listed[i].size = size;
			break;
		}
	}
	ht_own_memory_report(start, size);
}

static void forget(uintptr_t start)
{
	for (size_t i = 0; i < MAX_LISTED; i++)
		if (listed[i].start == start)
			listed[i].start = 0;
}

void *ht_map_at(void *address, size_t size, int flags, int fd)
{
	flags |= fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	long result = ht_syscall(SYS_MAP, address, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (ht_failed(result))
		return NULL;
	if (flags & MAP_FIXED)
		forget((uintptr_t)result);
	/* The writer recognises the shared memory by its file's name. */
	if (fd < 0)
		ht_own_memory_add((uintptr_t)result, size);
	return (void *)result;
}

void *ht_map(size_t size)
{
	return ht_map_at(NULL, size, 0, -1);
}

void ht_unmap(void *address, size_t size)
{
	forget((uintptr_t)address);
	ht_syscall(SYS_munmap, address, size);
}

struct mapped_span {
	uintptr_t start;
	uintptr_t end;
};

static struct mapped_span before[MAX_WATCHED];
static size_t before_count;

/* Reads all mappings, joining neighbours. Returns 0 if they cannot be read or are too many. */
static size_t list_mappings(struct mapped_span spans[static MAX_WATCHED])
{
	static char text[4096];
	long fd = ht_syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	uintptr_t fields[2] = { 0 };
	size_t count = 0, field = 0;
	for (long size;
	     count < MAX_WATCHED && (size = ht_syscall(SYS_read, fd, text, sizeof(text))) > 0;) {
		for (const char *at = text; at < text + size && count < MAX_WATCHED; at++) {
			if (*at == '\n') {
				if (count && spans[count - 1].end == fields[0])
					spans[count - 1].end = fields[1];
				else
					spans[count++] =
						(struct mapped_span){ fields[0], fields[1] };
				fields[0] = fields[1] = field = 0;
			} else if (*at == '-' || *at == ' ') {
				field++;
			} else if (field < 2) {
				fields[field] = fields[field] << 4 |
						(uintptr_t)(*at > '9' ? *at - 'a' + 10 : *at - '0');
			}
		}
	}
	ht_syscall(SYS_close, fd);
	return count < MAX_WATCHED ? count : 0;
}

void ht_own_memory_watch_begin(void)
{
	before_count = list_mappings(before);
}

void ht_own_memory_watch_end(void)
{
	static struct mapped_span after[MAX_WATCHED];
	size_t count = before_count ? list_mappings(after) : 0;
	const struct mapped_span *old = before, *last_old = before + before_count;
	for (struct mapped_span *span = after; span < after + count; span++) {
		for (; old < last_old && old->start < span->end; old++) {
			if (old->start > span->start)
				ht_own_memory_add(span->start, old->start - span->start);
			if (old->end > span->start)
				span->start = old->end;
		}
		if (span->start < span->end)
			ht_own_memory_add(span->start, span->end - span->start);
	}
}
