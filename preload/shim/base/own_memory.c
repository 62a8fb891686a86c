#include "preload/shim/base/own_memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/shim/base/maps.h"
#include "preload/shim/base/session.h"

enum {
	MAX_LISTED = 1024,
	MAX_WATCHED = 256,
	/* Our area begins this part of the shim's address below it: 64 GiB on x86-64. */
	PARTS_OF_ADDRESS = 2048,
	PARTS_OF_DISTANCE = 4 /* Its size is this part of that distance. */
};

enum own_memory_kind {
	OWN_PRIVATE,
	OWN_SHARED,	      /* With the writer, which recognises it by its file's name. */
	OWN_MAY_SERVE_PROGRAM /* The program's allocator may have mapped it. */
};

/* Only the earliest fit, but those are the ones that outlive a fork. A start of 0 is unused. */
static struct {
	_Atomic uintptr_t start;
	/* list() stores it last, and readers load it before `kind`. It is 0 until then. */
	_Atomic size_t size;
	_Atomic enum own_memory_kind kind;
} listed[MAX_LISTED];
static _Atomic size_t listed_end; /* No later entry has ever been used. */

extern const char __ehdr_start[] HT_HIDDEN;
extern const char _end[] HT_HIDDEN;

_Atomic bool ht_own_memory_evades_locks;

static ht_own_memory_listener *_Atomic current_listener;

void ht_own_memory_listen(ht_own_memory_listener *listener)
{
	current_listener = listener;
}

void ht_own_memory_visit(ht_own_memory_listener *listener)
{
	for (size_t i = 0; i < listed_end; i++)
		if (listed[i].size && listed[i].kind != OWN_SHARED)
			listener(listed[i].start, listed[i].size);
}

void ht_own_memory_report(uintptr_t start, size_t size)
{
	ht_own_memory_listener *listener = current_listener;
	if (listener)
		listener(start, size);
}

static void list(uintptr_t start, size_t size, enum own_memory_kind kind)
{
	for (size_t i = 0; i < MAX_LISTED; i++) {
		uintptr_t unused = 0;
		if (!listed[i].start &&
		    atomic_compare_exchange_strong(&listed[i].start, &unused, start)) {
			listed[i].kind = kind;
			listed[i].size = size;
			for (size_t end = listed_end;
			     end <= i && !atomic_compare_exchange_weak(&listed_end, &end, i + 1);)
				continue;
			break;
		}
	}
	if (kind != OWN_SHARED)
		ht_own_memory_report(start, size);
}

void ht_own_memory_add(uintptr_t start, size_t size)
{
	list(start, size, OWN_MAY_SERVE_PROGRAM);
}

void ht_own_memory_add_shared(uintptr_t start, size_t size)
{
	list(start, size, OWN_SHARED);
}

/* As ht_own_memory_holds(), for one range. */
static bool range_holds(uintptr_t start, size_t size, uintptr_t address, uintptr_t *end)
{
	uintptr_t page = (uintptr_t)getpagesize(), range_end = (start + size + page - 1) & -page;
	uintptr_t boundary = address < start ? start : range_end;
	if (address < boundary && boundary < *end)
		*end = boundary;
	return start <= address && address < range_end;
}

bool ht_own_memory_holds(uintptr_t address, uintptr_t *end)
{
	bool is_own =
		range_holds((uintptr_t)__ehdr_start, (size_t)(_end - __ehdr_start), address, end);
	/* A child has not inherited the shared memory, though it may not have noticed yet. */
	enum own_memory_kind last =
		ht_is_initialized() && ht_session_is_connected() ? OWN_SHARED : OWN_PRIVATE;
	for (size_t i = 0; i < listed_end; i++) {
		uintptr_t start = listed[i].start;
		if (start && listed[i].size && listed[i].kind <= last)
			is_own |= range_holds(start, listed[i].size, address, end);
	}
	return is_own;
}

static void unlist(size_t index)
{
	listed[index].size = 0;
	listed[index].start = 0;
}

static void forget(uintptr_t start)
{
	for (size_t i = 0; i < listed_end; i++)
		if (listed[i].start == start)
			unlist(i);
}

static void forget_kind(enum own_memory_kind kind)
{
	for (size_t i = 0; i < listed_end; i++)
		if (listed[i].size && listed[i].kind == kind)
			unlist(i);
}

void ht_own_memory_forget_shared(void)
{
	forget_kind(OWN_SHARED);
}

static struct ht_address_span of_allocator[HT_MAX_EARLY_HEAPS];

void ht_own_memory_list_allocators(struct ht_address_span spans[static HT_MAX_EARLY_HEAPS])
{
	memcpy(spans, of_allocator, sizeof(of_allocator));
}

void ht_own_memory_forget_added(void)
{
	for (size_t i = 0, count = 0; i < listed_end && count < HT_MAX_EARLY_HEAPS; i++)
		if (listed[i].size && listed[i].kind == OWN_MAY_SERVE_PROGRAM)
			of_allocator[count++] =
				(struct ht_address_span){ listed[i].start,
							  listed[i].start + listed[i].size };
	forget_kind(OWN_MAY_SERVE_PROGRAM);
}

/*
 * Left to itself, the kernel would put a new mapping of ours into a hole that the program has just
 * made. A program with one thread may take that hole to be empty, and map over it or unmap it
 * again. So we suggest addresses far from the program's. If one is taken, the kernel chooses.
 *
 * Not at the start: there are no such holes yet, and a sanitizer that has not yet reserved its
 * shadow memory would refuse to run with a mapping in an unusual place.
 */
static void *address_apart(size_t size)
{
	static _Atomic uintptr_t used;
	if (sizeof(void *) < sizeof(uint64_t) || ht_session.state != HT_SESSION_RUNNING)
		return NULL;
	uintptr_t page = (uintptr_t)getpagesize(), shim = (uintptr_t)__ehdr_start;
	uintptr_t distance = shim / PARTS_OF_ADDRESS & -page;
	uintptr_t offset = atomic_fetch_add(&used, (size + page - 1) & -page);
	return (void *)(shim - distance + (offset % (distance / PARTS_OF_DISTANCE + 1) & -page));
}

static long map(void *address, size_t size, int flags, int fd)
{
	return ht_syscall(SYS_MAP, address, size, PROT_READ | PROT_WRITE, flags, fd, 0);
}

/*
 * After mlockall(MCL_FUTURE), a new mapping is locked and must fit under the limit. But one that
 * has been unlocked stays so when it grows, so this starts with a single page.
 */
static long map_unlocked(void *address, size_t size, int flags, int fd)
{
	size_t first_size = address ? size : 1;
	long first = map(address, first_size, flags, fd);
	if (ht_failed(first))
		return first;
	ht_syscall(SYS_munlock, first, first_size);
	long whole = address ? first : ht_syscall(SYS_mremap, first, 1, size, MREMAP_MAYMOVE);
	if (ht_failed(whole))
		ht_syscall(SYS_munmap, first, first_size);
	return whole;
}

void *ht_map_at(void *address, size_t size, int flags, int fd)
{
	flags |= fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	void *wanted = address ? address : address_apart(size);
	long result = ht_own_memory_evades_locks ? -EAGAIN : map(wanted, size, flags, fd);
	if (result == -EAGAIN)
		result = map_unlocked(address, size, flags, fd);
	if (ht_failed(result))
		return NULL;
	if (flags & MAP_FIXED)
		forget((uintptr_t)result);
	list((uintptr_t)result, size, fd < 0 ? OWN_PRIVATE : OWN_SHARED);
	return (void *)result;
}

void *ht_map(size_t size)
{
	return ht_map_at(NULL, size, 0, -1);
}

long ht_map_again(void *shared, size_t size)
{
	/* mremap takes no hint, so the place is reserved first. */
	void *wanted = ht_own_memory_evades_locks ? NULL : address_apart(size);
	long place = wanted ? map(wanted, size, MAP_PRIVATE | MAP_ANONYMOUS, -1) : -ENOMEM;
	if (place == (long)wanted &&
	    ht_syscall(SYS_mremap, shared, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place)
		return place;
	if (!ht_failed(place))
		ht_syscall(SYS_munmap, place, size);
	return ht_syscall(SYS_mremap, shared, 0, size, MREMAP_MAYMOVE);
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

struct mapped_spans {
	size_t count; /* MAX_WATCHED if there were too many. */
	struct mapped_span items[MAX_WATCHED];
};

static struct mapped_spans before, after;

/* Joins neighbours. The heap and the stack are never ours, although they may grow meanwhile. */
static void add_span(const struct ht_maps_line *line, void *context)
{
	struct mapped_spans *spans = context;
	if (spans->count == MAX_WATCHED || *line->name == '[')
		return;
	if (spans->count && spans->items[spans->count - 1].end == line->start)
		spans->items[spans->count - 1].end = line->end;
	else
		spans->items[spans->count++] = (struct mapped_span){ line->start, line->end };
}

/* Leaves none if they cannot be read or are too many. */
static void list_mappings(struct mapped_spans *spans)
{
	spans->count = 0;
	if (!ht_visit_mappings(add_span, spans) || spans->count == MAX_WATCHED)
		spans->count = 0;
}

void ht_own_memory_watch_begin(void)
{
	list_mappings(&before);
}

void ht_own_memory_watch_end(void)
{
	if (!before.count)
		return;
	list_mappings(&after);
	const struct mapped_span *old = before.items, *last_old = old + before.count;
	for (struct mapped_span *span = after.items; span < after.items + after.count; span++) {
		for (; old < last_old && old->start < span->end; old++) {
			if (old->start > span->start)
				list(span->start, old->start - span->start, OWN_PRIVATE);
			if (old->end > span->start)
				span->start = old->end;
		}
		if (span->start < span->end)
			list(span->start, span->end - span->start, OWN_PRIVATE);
	}
}
