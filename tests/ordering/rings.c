/* Scenarios for the way from the shim's ht_record_word() to the writer's sink. */
#include "tests/ordering/prelude.h"

#include <sys/resource.h>

#include "preload/shim/base/session.h"
#include "preload/shim/record/large_rings.h"
#include "preload/shim/record/record.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/ingest/drain.h"
#include "tests/ordering/weak_memory.h"

/* The writer's futex calls have the names of the shim's. */
#define ht_futex_wake writers_futex_wake
#define ht_futex_wait writers_futex_wait
#include "preload/writer/base/requests.h"

enum {
	EVENTS = 3, /* Each scenario sends these, numbered from 0. */
	WINDOW_SLOTS = 4
};

static struct ht_buffer buffers[2];
static struct ht_ingest ingest;
static struct ht_event_window window;
static unsigned delivered, place_of[EVENTS]; /* From 1. */

static void consume(void *context, const struct ht_event_batch *batch)
{
	(void)context;
	for (const struct ht_ordered_event *event = batch->events;
	     event < batch->events + batch->count; event++) {
		if (event->kind == HT_EVENT_NONE)
			continue;
		expect(event->word < EVENTS && !place_of[event->word], "an event is not as sent");
		place_of[event->word] = ++delivered;
	}
}

static void drain(void)
{
	if (!ht_ingest_begin(&ingest))
		return;
	do {
		ht_ingest_open(&ingest, &window, ingest.end_stamp);
		ht_ingest_decode(&ingest, &window, 0, 1);
		ht_ingest_close(&ingest, &window);
		ht_ingest_deliver(&ingest, &window, NULL);
		ht_window_clear(&window);
	} while (ht_ingest_stamps_left(&ingest));
}

static void start_session(void)
{
	static struct ht_info_table infos;
	const rlim_t for_one_large_ring = 2 * (rlim_t)HT_LARGE_RING_BYTES;
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ for_one_large_ring, for_one_large_ring });
	int fds[HT_FD_COUNT];
	expect(!ht_channel_create(fds), "there is no channel");
	ht_control->writer_alive.__data.__lock = 1;
	ht_session.state = HT_SESSION_RUNNING;
	ht_large_rings_start();
	ht_ingest_init(&ingest, ht_control, -1, &infos, NULL,
		       (struct ht_event_sink){ consume, NULL });
	ht_window_init(&window, WINDOW_SLOTS, 1);
}

static void open_buffer(unsigned thread)
{
	struct ht_buffer *buffer = thread_states[thread].buffer = &buffers[thread];
	struct ht_ring_producer producer = ht_channel_add_ring(HT_SMALL_RING_BYTES);
	buffer->first = buffer;
	buffer->owner_tid = 1;
	buffer->producer = producer;
}

static void send(uintptr_t number)
{
	ht_record_word(HT_EVENT_RELEASE, number);
}

/* One thread releases a block, and another, with a new ring, is given its address. */

static _Atomic bool is_handed_over;
static bool has_taken_over;

static void prepare_handover(void)
{
	start_session();
	open_buffer(0);
}

static void hand_over(void)
{
	send(0);
	atomic_store_explicit(&is_handed_over, true, memory_order_release);
	send(1);
}

static void take_over(void)
{
	open_buffer(1);
	has_taken_over = atomic_load_explicit(&is_handed_over, memory_order_acquire);
	send(2);
}

static void drain_twice(void)
{
	drain();
	drain();
}

static void check_all_arrive(void)
{
	drain();
	expect(delivered == EVENTS, "an event is lost");
	expect(place_of[0] < place_of[1] && (!has_taken_over || place_of[0] < place_of[2]),
	       "an event overtakes its cause");
}

SCENARIO(handover, 2, prepare_handover, { hand_over, take_over, drain_twice }, check_all_arrive);

/* A thread fills its ring, wraps around, and makes a request. No sleep has a timeout. */

static void prepare_tiny_ring(void)
{
	const size_t words = 6;
	prepare_handover();
	struct ht_ring_place *place = &buffers[0].producer.place;
	place->bytes = sizeof(struct ht_ring) + words * sizeof(uint64_t) + HT_CACHE_LINE;
	ht_check_memory(ht_array_push(&ingest.readers, ht_ring_reader_create(-1, 0, *place)));
}

static void fill_and_ask(void)
{
	for (uintptr_t number = 0; number < EVENTS; number++)
		send(number);
	ht_control->module_count = 1;
	expect(ht_ask_writer(&ht_control->change_module) && !ht_control->module_count,
	       "the answer is not seen");
}

/* In the order of run_pass() and sleep_until_needed(). */
static void serve(void)
{
	for (;;) {
		ht_doorbell_silence(&ht_control->doorbell);
		uint32_t asked = ht_control->change_module.asked;
		drain();
		if (asked) {
			expect(delivered == EVENTS, "a request overtakes an event");
			ht_control->module_count--;
			ht_answer_request(&ht_control->change_module, asked);
			return;
		}
		if (ht_doorbell_lets_sleep(&ht_control->doorbell))
			wait_on_futex(&ht_control->doorbell, HT_DOORBELL_ASLEEP);
	}
}

SCENARIO(full_ring, 3, prepare_tiny_ring, { fill_and_ask, serve }, check_all_arrive);

/* A thread takes the large ring from one whose lease has run out, but which now sends again. */

static void prepare_lease(void)
{
	prepare_handover();
	open_buffer(1);
	struct ht_ring_producer *producer = &buffers[0].producer;
	expect(ht_large_rings_lend(&buffers[0]), "there is no large ring");
	ht_control->next_stamp = ingest.next_stamp = ingest.events_taken = 1;
	ht_large_rings_end_lease(&buffers[0]);
	producer->limit = producer->cursor + 2; /* The second event has to look for room. */
	/* ht_ring_has_room() reads both during a takeover, and finds no room in any mixture. */
	allow_races(&producer->cursor, sizeof(producer->cursor));
	allow_races(&producer->limit, sizeof(producer->limit));
}

static void send_twice(void)
{
	send(0);
	send(1);
}

static void take_ring(void)
{
	ht_lock(&ht_process.buffers_lock);
	ht_large_rings_lend(&buffers[1]);
	ht_unlock(&ht_process.buffers_lock);
	send(2);
}

SCENARIO(takeover, 3, prepare_lease, { send_twice, take_ring }, check_all_arrive);
