/*
 * The program must not be left with a descriptor of ours, yet each new thread needs a ring. So the
 * memory file is created at its full size, which costs nothing while it is sparse, and its
 * descriptor is closed. mremap with an old size of 0 then makes a longer copy of the last piece
 * that is mapped, the anchor, and so reaches further into the file.
 */
#include "preload/shim/transport/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "preload/shim/base/message.h"
#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/session.h"
#include "preload/shim/transport/waiting.h"

#define LOW_FILE_SIZE_LIMIT \
	"the file size limit is too low for the shared buffers (raise ulimit -f)"
#define MOST_FILE_BYTES                                                    \
	(HT_CONTROL_BYTES + (uint64_t)HT_MAX_RINGS * HT_SMALL_RING_BYTES + \
	 (uint64_t)HT_MAX_LARGE_RINGS * HT_LARGE_RING_BYTES)

enum {
	MOST_BYTES_MAPPED_AT_ONCE = 136 << 20,
	LEAST_FILE_BYTES = 2 * HT_LARGE_RING_BYTES,
	/* Large rings take at most one part in so many of the file, and of the address space. */
	PARTS_OF_FILE = 2,
	PARTS_OF_ADDRESS_SPACE = 64,
	ANCHOR_BYTES = HT_LARGEST_PAGE,
};

_Static_assert((HT_CONTROL_BYTES | HT_SMALL_RING_BYTES | HT_LARGE_RING_BYTES) % ANCHOR_BYTES == 0,
	       "every ring is mapped by itself, so it must begin with a page");

struct ht_control *ht_control;

static void *lifeline;
static size_t control_bytes; /* Includes the rings, if they had to be mapped in advance. */
static char *anchor;
static uint64_t file_bytes;
static uint64_t used_bytes;
static bool is_scratch; /* ht_control is private memory, which other threads may still read. */

static const char *failure(const char *action, long result)
{
	static char text[160];
	return ht_join(text, sizeof(text), action, ": ", ht_error_text((int)-result),
		       result == -ENOMEM ? " (is ulimit -v too low?)" : "");
}

static void keep_from_children(void *address, size_t size)
{
	ht_syscall(SYS_madvise, address, size, MADV_DONTFORK);
}

static const char *create_unmapped_file(int *fd, uint64_t size)
{
	*fd = (int)ht_syscall(SYS_memfd_create, "heaptrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return failure("cannot create shared memory", *fd);
	ht_syscall(SYS_fchmod, *fd, 0600);
	return ftruncate(*fd, (off_t)size) == 0 ? NULL
						: failure("cannot size shared memory", -errno);
}

static const char *create_file(int *fd, uint64_t size, size_t mapped, void **mapping)
{
	const char *error = create_unmapped_file(fd, size);
	if (error)
		return error;
	*mapping = ht_map_at(*mapping, mapped, *mapping ? MAP_FIXED : 0, *fd);
	if (!*mapping)
		return failure("cannot map shared memory", -ENOMEM);
	keep_from_children(*mapping, mapped);
	return NULL;
}

/* Maps the next `size` bytes of the file. Returns their address, or minus the error number. */
static long map_after_anchor(size_t size)
{
	long copy = ht_map_again(anchor, ANCHOR_BYTES + size);
	if (ht_failed(copy))
		return copy;
	ht_unmap((void *)copy, ANCHOR_BYTES);
	return copy + ANCHOR_BYTES;
}

/* Emulators cannot copy a mapping, so there the rings are mapped while we have the descriptor. */
static const char *map_in_advance(int fd)
{
	file_bytes = MIN(file_bytes, MOST_BYTES_MAPPED_AT_ONCE);
	void *whole = ht_map_at(NULL, (size_t)file_bytes, 0, fd);
	if (!whole)
		return failure("cannot map shared memory", -ENOMEM);
	ht_unmap(ht_control, control_bytes);
	ht_control = whole;
	control_bytes = (size_t)file_bytes;
	anchor = NULL;
	keep_from_children(whole, control_bytes);
	return NULL;
}

static uint64_t soft_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

const char *ht_channel_create(int fds[static HT_FD_COUNT])
{
	if (!is_scratch || !ht_session.is_attached)
		ht_control = NULL;
	is_scratch = false;
	lifeline = NULL;
	ht_own_memory_forget_shared(); /* It was the parent's. */
	/* Growing a file past its limit would raise SIGXFSZ. */
	file_bytes = MIN(soft_limit(RLIMIT_FSIZE), MOST_FILE_BYTES);
	used_bytes = HT_CONTROL_BYTES;
	if (file_bytes < LEAST_FILE_BYTES)
		return LOW_FILE_SIZE_LIMIT;

	void *control = ht_control;
	control_bytes = HT_CONTROL_BYTES;
	const char *error = create_file(&fds[HT_FD_SHARED], file_bytes, control_bytes, &control);
	if (control)
		ht_control = control;
	if (!error)
		error = create_file(&fds[HT_FD_LIFELINE], 1, 1, &lifeline);
	if (error)
		return error;
	ht_control->version = HT_PROTOCOL_VERSION;

	anchor = (char *)control + control_bytes - ANCHOR_BYTES;
	long trial = map_after_anchor(HT_LARGE_RING_BYTES);
	if (ht_failed(trial))
		return map_in_advance(fds[HT_FD_SHARED]);
	ht_unmap((void *)trial, HT_LARGE_RING_BYTES);
	return NULL;
}

const char *ht_channel_create_for_zoom(int *shared_fd, int *lifeline_fd)
{
	if (soft_limit(RLIMIT_FSIZE) < file_bytes)
		return LOW_FILE_SIZE_LIMIT;
	const char *error = create_unmapped_file(shared_fd, file_bytes);
	return error ? error : create_unmapped_file(lifeline_fd, 1);
}

void ht_channel_destroy(void)
{
	if (lifeline)
		ht_unmap(lifeline, 1);
	if (ht_control)
		ht_unmap(ht_control, control_bytes);
	lifeline = NULL;
	ht_control = NULL;
}

void ht_channel_replace_with_scratch(void)
{
	ht_own_memory_forget_shared();
	if (ht_control)
		ht_map_at(ht_control, control_bytes, MAP_FIXED | MAP_NORESERVE, -1);
	is_scratch = true;
	if (lifeline) /* An emulator ignores MADV_DONTFORK, so a child may have it too. */
		ht_unmap(lifeline, 1);
	lifeline = NULL;
}

uint32_t ht_channel_room_for_large_rings(void)
{
	uint64_t address_space = MIN(soft_limit(RLIMIT_AS), UINTPTR_MAX);
	uint64_t bytes = MAX(address_space / PARTS_OF_ADDRESS_SPACE, HT_LARGE_RING_BYTES);
	return (uint32_t)MIN(MIN(bytes, file_bytes / PARTS_OF_FILE) / HT_LARGE_RING_BYTES,
			     HT_MAX_LARGE_RINGS);
}

struct ht_ring_producer ht_channel_add_ring(size_t bytes)
{
	uint32_t index = atomic_load_explicit(&ht_control->ring_count, memory_order_relaxed);
	if (index >= HT_MAX_RINGS || used_bytes + bytes > file_bytes)
		return (struct ht_ring_producer){ 0 };

	struct ht_ring_place place = { used_bytes, bytes };
	uintptr_t start = (uintptr_t)ht_control + (uintptr_t)place.offset;
	if (anchor) {
		long mapped = map_after_anchor(bytes);
		if (ht_failed(mapped))
			return (struct ht_ring_producer){ 0 };
		start = (uintptr_t)mapped;
		ht_own_memory_add_shared(start, bytes);
		ht_own_memory_report(start, bytes);
		anchor = (char *)start + bytes - ANCHOR_BYTES;
	}
	used_bytes += bytes;
	if (bytes == HT_LARGE_RING_BYTES)
		ht_make_ring_large(ht_control, index);
	/* Matched in map_new_rings(), which then sees whether the ring is large. */
	atomic_store(&ht_control->ring_count, index + 1);
	struct ht_ring *ring = (struct ht_ring *)start;
	return (struct ht_ring_producer){ ring->words, ring->words, ring, place };
}

void ht_channel_drop_ring(struct ht_ring_producer *producer)
{
	if (producer->ring && anchor)
		ht_unmap(producer->ring, producer->place.bytes);
	*producer = (struct ht_ring_producer){ 0 };
}

bool ht_writer_is_alive(void)
{
	if (!ht_alive_mutex_is_held(ht_control))
		return false;
	return !ht_control->lacks_robust_mutexes ||
	       ht_syscall(SYS_kill, ht_control->writer_pid, 0) != -ESRCH;
}

bool ht_check_writer(void)
{
	if (!ht_session_is_connected())
		return false;
	if (ht_writer_is_alive())
		return true;
	/* Of the threads that notice, only the first prints the reason. */
	if (atomic_exchange(&ht_session.state, HT_SESSION_UNTRACED) != HT_SESSION_UNTRACED)
		ht_session_give_up(
			*ht_control->failure
				? ht_control->failure
				: "the writer was killed, so the recording is cut short");
	return false;
}

void ht_wake_writer(void)
{
	if (ht_doorbell_ring(&ht_control->doorbell))
		ht_futex_wake(&ht_control->doorbell);
}

void ht_post_request(struct ht_request *request)
{
	request->asked++; /* Matched by the writer's load before its drain. */
	ht_wake_writer();
}

bool ht_await_answer(struct ht_request *request)
{
	/* A signal handler may fork, and leave the child with no writer or another one. */
	uint32_t ticket = request->asked, session = ht_session.number;
	bool is_at_exit =
		request == &ht_control->finish ||
		(request == &ht_control->scan.from_shim.request && ht_self.exiting_process);
	for (struct ht_writer_wait wait = { .is_for_whole_file = is_at_exit };;) {
		/* Matched in ht_answer_request(). */
		uint32_t answered = atomic_load(&request->answered);
		if ((int32_t)(answered - ticket) >= 0)
			return true;
		if (!ht_session_is_connected() || !ht_writer_is_alive() ||
		    !ht_wait_for_writer(&wait, &request->answered, answered) ||
		    session != ht_session.number)
			return false;
	}
}

bool ht_ask_writer(struct ht_request *request)
{
	ht_post_request(request);
	return ht_await_answer(request);
}
