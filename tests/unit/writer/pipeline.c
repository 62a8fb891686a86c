/* The same events give the same recording and totals, whatever the number of threads. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zstd.h>

#include "tests/lib/unit.h"
#include "tests/unit/writer/fake_shim.h"

enum {
	ADDRESSES = 30000,
	DRAINS = 7,
	MOST_TEXT = 16 << 20
};

struct event_mix {
	uint64_t sample_bytes;
	const char *most_stacks;
	uint64_t rarity; /* One step in this many is an irregular one. */
};

static uint64_t random_state;
static bool is_live[ADDRESSES];
static size_t ring_words[FAKE_RINGS]; /* Since the last drain, at most. */

static uint64_t below(uint64_t limit)
{
	return next_random(&random_state) % limit;
}

/* Many share a home slot. Some are whole pages, which may lie over one another. */
static uint64_t address_of(size_t index)
{
	return (index % 64 + 1) << 32 | (index % 2 ? index << 4 : index << 12);
}

static void send_word(uint32_t ring, enum ht_event_kind kind, uint64_t word)
{
	put_word(ring, control->next_stamp, kind, word);
}

/* The order of `t` records depends on the windows, so every stack is sent in the first drain. */
static void send_block(uint32_t ring, enum ht_event_kind kind, size_t index, uint64_t size)
{
	put_allocation(ring, control->next_stamp, kind, address_of(index), size, 0,
		       WORDS(0x100 + below(4)));
	is_live[index] = true;
}

static void bind_ring(uint32_t ring, uint32_t thread)
{
	struct ht_thread_note note = { .thread = thread };
	put_note(ring, control->next_stamp, HT_NOTE_THREAD_NESTED, &note, sizeof(note));
}

static void send_irregular(uint32_t ring, size_t index)
{
	switch (below(6)) {
	case 0:
		bind_ring(ring, 1 + (uint32_t)below(300));
		break;
	case 1:
		put_note(ring, control->next_stamp, HT_NOTE_MARK,
			 &(struct ht_mark_note){ .name = "m" },
			 offsetof(struct ht_mark_note, name) + 1);
		break;
	case 2:
		send_word(ring, HT_EVENT_RESIZE_INTENT, address_of(index));
		send_word(ring, HT_EVENT_RESIZE_OUTCOME, HT_BLOCK_STAYS);
		break;
	case 3:
		send_block(ring, HT_EVENT_ALLOC, index, HT_IMPOSSIBLE_SIZE);
		break;
	default: /* Twice at one address. */
		send_block(ring, HT_EVENT_ALLOC, index, 8192);
		send_block(ring, HT_EVENT_ALLOC, index, 16);
	}
}

static void send_step(uint32_t ring, struct event_mix mix)
{
	size_t index = below(ADDRESSES), other = below(ADDRESSES);
	uint64_t size = below(500) ? below(1000) : (uint64_t)1 << (31 + below(3)),
		 choice = below(100);
	if (!below(mix.rarity)) {
		send_irregular(ring, index);
	} else if (!is_live[index] && choice) {
		send_block(ring, HT_EVENT_ALLOC, index, size);
	} else if (choice > 90 && !is_live[other]) {
		send_word(ring, HT_EVENT_RESIZE_INTENT, address_of(index));
		is_live[index] = false;
		send_block(ring, HT_EVENT_RESIZED, other, size);
	} else if (choice == 1) {
		put_note(ring, control->next_stamp, HT_NOTE_WARNING, "\1\n\2", 3);
	} else if (choice == 2) {
		control->next_stamp++; /* A gap. */
	} else {
		if (choice == 3) /* It has no outcome. */
			send_word(ring, HT_EVENT_RESIZE_INTENT, address_of(index));
		send_word(ring, choice == 4 ? HT_EVENT_RELEASE_TEMPORARY : HT_EVENT_RELEASE,
			  address_of(index));
		is_live[index] = false;
	}
}

static void send_drain(struct event_mix mix)
{
	enum {
		MOST_STEP_WORDS = 12
	};
	memset(ring_words, 0, sizeof(ring_words));
	for (uint64_t steps = below(5 * HT_CREW_WINDOW_SLOTS); steps; steps--) {
		uint32_t ring = (uint32_t)below(FAKE_RINGS);
		ring_words[ring] += MOST_STEP_WORDS;
		if (ring_words[ring] < capacity_of(ring))
			send_step(ring, mix);
	}
}

static void record(struct event_mix mix, const char *threads, int fd)
{
	static const struct ht_traced_process no_process = { -1, -1, -1, NULL };
	struct ht_output *output = &stages.output;
	setenv("HEAPTRACE_MAX_STACKS", mix.most_stacks, 1);
	start_threaded_writer((struct ht_start){ .sample_bytes = mix.sample_bytes }, threads);
	stages.dispatcher.audit.allocators = 2;
	ht_output_start_thread(output,
			       &(struct ht_output_settings){ .offsets_only = true,
							     .process = &no_process,
							     .doorbell = &control->doorbell });
	ht_output_begin_file(output, fd, "test", &(struct ht_text){ 0 });
	for (uint32_t ring = 0; ring < FAKE_RINGS; ring++) {
		bind_ring(ring, ring + 1);
		put_event(ring, control->next_stamp, ht_header(HT_EVENT_STACK_NOTE, 0, 1),
			  WORDS(note_word(HT_NOTE_WARNING, 0), 0x100 + ring % 4));
	}
	for (int i = 0; i < DRAINS; i++) {
		/* This stamp's event is late. */
		uint64_t stamp = control->next_stamp++;
		ck_assert(drain());
		put_word(0, stamp, HT_EVENT_RELEASE, address_of(below(ADDRESSES)));
		send_drain(mix);
		struct ht_heap_totals totals = ht_heap_current_totals(&stages.heap);
		ht_print_tick(output, 0, 0);
		ht_print_warning(output, "totals %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
				 totals.allocations, *mix.most_stacks ? 0 : totals.temporary,
				 totals.live_bytes, totals.peak_bytes);
	}
	ht_output_submit(output, HT_FLUSH_FRAME);
	ht_output_wait(output);
	ck_assert_int_eq(stages.pipeline.opened > 0, strcmp(threads, "1") != 0);
}

/* A writer's threads never end, so each has a process of its own. The caller frees the text. */
static char *text_of(struct event_mix mix, const char *threads)
{
	int fd = memfd_create("recording", 0), status;
	pid_t child = fork();
	if (child == 0) {
		record(mix, threads, fd);
		_exit(EXIT_SUCCESS);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	char *text = calloc(1, MOST_TEXT);
	size_t length = ZSTD_decompress(text, MOST_TEXT - 1, file, size);
	ck_assert(!ZSTD_isError(length) && length > 500000);
	text[length] = '\0';
	munmap(file, size);
	close(fd);
	return text;
}

/* Leaves only the lines that give the totals. */
static void keep_totals(char *text)
{
	char *end = text;
	for (char *line = text; (line = strstr(line, " totals "));) {
		size_t length = strcspn(line, "\n");
		end = (char *)memmove(end, line, length) + length;
		line += length;
	}
	*end = '\0';
	ck_assert_uint_gt(strlen(text), 20 * DRAINS);
}

static void expect_same(struct event_mix mix, uint64_t seed)
{
	static const char *const counts[] = { "1", "2", "3", "4", "8", "32" };
	char *texts[HT_COUNT(counts)];
	random_state = seed;
	for (size_t i = 0; i < HT_COUNT(counts); i++) {
		texts[i] = text_of(mix, counts[i]);
		if (*mix.most_stacks)
			keep_totals(texts[i]);
		ck_assert_msg(strcmp(texts[i], texts[0]) == 0, "%s threads differ", counts[i]);
	}
	for (size_t i = 0; i < HT_COUNT(counts); i++)
		free(texts[i]);
}

START_TEST(with_regular_windows)
{
	expect_same((struct event_mix){ 0, "", UINT64_MAX }, 1);
}
END_TEST

START_TEST(with_irregular_events_in_some_windows)
{
	expect_same((struct event_mix){ 0, "", 20000 }, 2);
	expect_same((struct event_mix){ 0, "", 5000 }, 3);
}
END_TEST

START_TEST(with_samples)
{
	expect_same((struct event_mix){ 500, "", 20000 }, 4);
}
END_TEST

/* Which pairs are pooled depends on the windows, but the totals do not. */
START_TEST(past_the_limit_on_infos)
{
	expect_same((struct event_mix){ 0, "2000", 20000 }, 5);
}
END_TEST

int main(void)
{
	const TTest *tests[] = { with_regular_windows, with_irregular_events_in_some_windows,
				 with_samples, past_the_limit_on_infos, NULL };
	return run_unit_tests("pipeline", tests);
}
