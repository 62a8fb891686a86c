#include "preload/writer/zoom/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "preload/writer/base/clock.h"
#include "preload/writer/base/futex.h"

enum {
	/* The program may be waiting for us meanwhile, and our own recording goes first. */
	PATIENCE_MS = 10000,
	PATIENCE_IF_STOPPED_MS = 1500,
	RECHECK_NS = 200000
};

/* Only a memory file supports seals, so the program cannot have us write to any other file. */
static int open_memory_file(int proc_fd, int number)
{
	char name[32];
	snprintf(name, sizeof(name), "fd/%d", number);
	struct stat status;
	if (fstatat(proc_fd, name, &status, 0) != 0)
		return -1;
	int fd = S_ISREG(status.st_mode) && !status.st_nlink
			 ? openat(proc_fd, name, O_RDWR | O_CLOEXEC)
			 : -1;
	if (fd >= 0 && fcntl(fd, F_GET_SEALS) == 0)
		return fd;
	ht_close_at(&fd);
	errno = EBADF;
	return -1;
}

static void *map(int fd, size_t size, uint64_t offset)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
	if (address == MAP_FAILED)
		return NULL;
	madvise(address, size, MADV_DONTFORK); /* A naming process must not hold the lifeline. */
	return address;
}

static void *map_program_file(int proc_fd, int number, size_t size, int *fd)
{
	*fd = open_memory_file(proc_fd, number);
	return *fd < 0 ? NULL : map(*fd, size, 0);
}

struct ht_error *ht_relay_open(struct ht_relay *relay, const struct ht_control *source, int proc_fd,
			       int shared_number, int lifeline_number)
{
	HT_AUTO_CLOSE int lifeline_fd = -1;
	relay->source = source;
	relay->control =
		map_program_file(proc_fd, shared_number, HT_CONTROL_BYTES, &relay->shared_fd);
	relay->lifeline =
		relay->control ? map_program_file(proc_fd, lifeline_number, 1, &lifeline_fd) : NULL;
	if (relay->lifeline) {
		relay->control->version = HT_PROTOCOL_VERSION;
		return NULL;
	}
	struct ht_error *error = ht_error_create("the writer of its sampled recording has no "
						 "access to it (%s); restart it without --sample",
						 strerror(errno));
	if (!relay->control)
		ht_close_at(&relay->shared_fd);
	ht_relay_close(relay, HT_ENDING_DETACH);
	return error;
}

static void wake(struct ht_control *control)
{
	if (ht_doorbell_ring(&control->doorbell))
		ht_futex_wake(&control->doorbell);
}

void ht_relay_close(struct ht_relay *relay, enum ht_ending ending)
{
	if (!relay->control)
		return;
	relay->control->ending = ending;
	if (relay->lifeline)
		munmap(relay->lifeline, 1);
	for (uint32_t i = 0; i < relay->rings.count; i++)
		munmap(relay->rings.items[i].ring, relay->rings.items[i].place.bytes);
	free(relay->rings.items);
	munmap(relay->control, HT_CONTROL_BYTES);
	close(relay->shared_fd);
	*relay = (struct ht_relay){ 0 };
}

bool ht_relay_works(struct ht_relay *relay)
{
	relay->is_broken |= !ht_alive_mutex_is_held(relay->control);
	return !relay->is_broken;
}

static void give_up(struct ht_relay *relay)
{
	if (ht_relay_works(relay))
		relay->control->is_abandoned = true;
	relay->is_broken = true;
}

struct relay_wait {
	uint64_t since_ns;
	uint32_t beats; /* Of the second writer's pulse, then. */
};

static struct relay_wait begin_wait(const struct ht_relay *relay)
{
	return (struct relay_wait){ ht_now_ns(), relay->control->pulse.beats };
}

/* Sleeps briefly, unless *word has changed. Returns whether to go on waiting. */
static bool wait_on(struct ht_relay *relay, _Atomic uint32_t *word, uint32_t value,
		    struct relay_wait wait)
{
	const struct ht_pulse *pulse = &relay->control->pulse;
	wake(relay->control);
	ht_futex_wait(word, value, RECHECK_NS);
	bool is_stopped = pulse->beats == wait.beats && !pulse->has_no_beats;
	return ht_relay_works(relay) && (ht_now_ns() - wait.since_ns) / HT_NS_PER_MS <
						(is_stopped ? PATIENCE_IF_STOPPED_MS : PATIENCE_MS);
}

static bool get_answer(struct ht_relay *relay, struct ht_request *request)
{
	uint32_t ticket = ++request->asked;
	struct relay_wait wait = begin_wait(relay);
	for (uint32_t answered; (answered = request->answered) != ticket;)
		if (relay->is_broken || !wait_on(relay, &request->answered, answered, wait))
			return false;
	return true;
}

void ht_relay_ask(struct ht_relay *relay, struct ht_request *request)
{
	if (!get_answer(relay, request))
		give_up(relay);
}

/* A writer that is slow to finish has every event by now, so it needs us no longer. */
void ht_relay_finish(struct ht_relay *relay, enum ht_ending ending)
{
	relay->control->ending = ending;
	get_answer(relay, &relay->control->finish);
}

static void add_ring(struct ht_relay *relay)
{
	uint32_t index = (uint32_t)relay->rings.count;
	if (ht_is_large_ring(relay->source, index))
		ht_make_ring_large(relay->control, index);
	struct ht_ring_place place = ht_ring_place_of(relay->control, index);
	struct ht_ring *ring = ht_array_reserve(&relay->rings, index + 1)
				       ? map(relay->shared_fd, place.bytes, place.offset)
				       : NULL;
	if (!ring) {
		give_up(relay);
		return;
	}
	relay->rings.items[relay->rings.count++] =
		(struct ht_ring_producer){ ring->words, ring->words, ring, place };
	relay->control->ring_count = index + 1;
}

/* Returns NULL if the relay is broken. */
static struct ht_ring_producer *reserve(struct ht_relay *relay, uint32_t index, size_t words)
{
	while (!relay->is_broken && relay->rings.count <= index)
		add_ring(relay);
	if (relay->is_broken)
		return NULL;
	struct ht_ring_producer *producer = &relay->rings.items[index];
	if (ht_ring_has_room(producer, words))
		return producer;
	wake(relay->control);
	for (struct relay_wait wait = begin_wait(relay);
	     !ht_ring_make_room(producer, words).fits;) {
		if (!wait_on(relay, &producer->ring->tail, producer->ring->tail, wait)) {
			give_up(relay);
			return NULL;
		}
	}
	return producer;
}

/* The caller has filled in the words after the header. Every stack is sent whole. */
static void publish(struct ht_relay *relay, struct ht_ring_producer *producer,
		    enum ht_event_kind kind, size_t words, struct ht_frames frames)
{
	*producer->cursor = ht_header(kind, 0, frames.count) | relay->next_stamp++
								       << HT_STAMP_SHIFT;
	if (frames.count)
		memcpy(producer->cursor + words, frames.items,
		       frames.count * sizeof(*frames.items));
	producer->cursor += words + frames.count;
	/* Both are matched by the second writer's loads, which come in the opposite order. */
	atomic_store_explicit(&producer->ring->head,
			      (uint32_t)(producer->cursor - producer->ring->words),
			      memory_order_release);
	atomic_store_explicit(&relay->control->next_stamp, relay->next_stamp, memory_order_release);
}

void ht_relay_event(struct ht_relay *relay, uint32_t ring, const struct ht_zoom_note *event,
		    struct ht_frames frames)
{
	bool is_allocation = event->kind == HT_EVENT_ALLOC || event->kind == HT_EVENT_RESIZED;
	size_t words = is_allocation ? 3 : 2;
	struct ht_ring_producer *producer = reserve(relay, ring, words + frames.count);
	if (!producer)
		return;
	producer->cursor[1] = event->word;
	if (is_allocation)
		producer->cursor[2] = event->size;
	publish(relay, producer, ht_header_kind(event->kind), words, frames);
}

void ht_relay_note(struct ht_relay *relay, uint32_t ring, struct ht_note_header header,
		   const void *payload, struct ht_frames frames)
{
	size_t words = 2 + howmany(header.size, sizeof(uint64_t));
	struct ht_ring_producer *producer = reserve(relay, ring, words + frames.count);
	if (!producer)
		return;
	memcpy(producer->cursor + 1, &header, sizeof(header));
	memcpy(producer->cursor + 2, payload, header.size);
	publish(relay, producer, frames.count ? HT_EVENT_STACK_NOTE : HT_EVENT_NOTE, words, frames);
}
