/*
 * Each scenario keeps its only pointer to a block of 1,000 bytes in an odd place, and loses a block
 * of 77 bytes. usage: hiding_places SCENARIO
 */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "include/heaptrace.h"
#include "tests/lib/hidden.h"

enum {
	PAGE = 65536,
	STACK_BYTES = 2 * PAGE
};

static void *volatile global;

static NOINLINE void *kept_block(void)
{
	void *block = calloc(1, 1000);
	KEEP(block);
	return block;
}

static NOINLINE void lose_block(void)
{
	void *block = calloc(1, 77);
	KEEP(block);
}

static void *volatile *map(size_t size, int flags)
{
	void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	CHECK(mapping != MAP_FAILED);
	return mapping;
}

static void own_mapping(void)
{
	*map(PAGE, MAP_PRIVATE) = kept_block();
}

static void shared_mapping(void)
{
	void *volatile *mapping = map(PAGE, MAP_SHARED);
	*mapping = kept_block();
	CHECK(mprotect((void *)mapping, PAGE, PROT_READ) == 0);
}

static void read_only_mapping(void)
{
	void *volatile *mapping = map(PAGE, MAP_PRIVATE);
	*mapping = kept_block();
	CHECK(mprotect((void *)mapping, PAGE, PROT_READ) == 0);
}

/* The scan must not touch the rest. */
static void large_reservation(void)
{
	const size_t size = 1 << 30, place = size / 2 / sizeof(void *);
	void *volatile *mapping = map(size, MAP_SHARED | MAP_NORESERVE);
	mapping[place] = kept_block();
	CHECK(heaptrace_scan() >= 0);
	unsigned char state;
	CHECK(mincore((void *)mapping, 1, &state) == 0 && !(state & 1));
}

static void own_break(void)
{
	void *volatile *memory = sbrk(PAGE);
	memory[1] = kept_block();
	for (int i = 0; i < 1000; i++)
		free(global = malloc(100000));
	global = NULL;
}

static void tagged_pointer(void)
{
	global = (void *)((uintptr_t)kept_block() | (uintptr_t)UINT64_C(0xfff9000000000000) | 3);
}

struct __attribute__((packed)) packed_entry {
	char kind;
	void *block;
};

/* The table has pointers at every offset in a word, and across the ends of the scan's reads. */
static void packed_pointers(void)
{
	enum {
		ENTRIES = 300000
	};
	static volatile struct packed_entry root __attribute__((aligned(sizeof(void *))));
	struct packed_entry *table = calloc(ENTRIES, sizeof(*table));
	for (int i = 0; i < ENTRIES; i++) {
		struct packed_entry *entry = calloc(1, sizeof(*entry));
		entry->block = i ? calloc(1, 1) : kept_block();
		table[i].block = entry;
	}
	root.block = table;
}

/* Read with the zero before it, each integer is the address of a block in a heap below 4 GB. */
static void shifted_integers(void)
{
	enum {
		BLOCKS = 1000
	};
	static volatile uintptr_t integers[2 * BLOCKS];
	void **table = global = calloc(BLOCKS, sizeof(*table));
	for (int i = 0; i < BLOCKS; i++) {
		table[i] = aligned_alloc(256, 256);
		integers[2 * i + 1] =
			(uintptr_t)table[i] <= UINT32_MAX ? (uintptr_t)table[i] / 256 : 0;
	}
}

static void slack(void)
{
	void **block = global = calloc(1, 9);
	block[malloc_usable_size(block) / sizeof(void *) - 1] = kept_block();
}

static void epoll_set(void)
{
	int ends[2];
	struct epoll_event event = { EPOLLIN, .data.ptr = kept_block() };
	CHECK(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
}

/* glibc allocates a table for the later keys, which counts as its own and as released. */
static void thread_key(void)
{
	pthread_key_t key;
	for (int i = 0; i < 40; i++)
		CHECK(pthread_key_create(&key, NULL) == 0);
	CHECK(pthread_setspecific(key, kept_block()) == 0);
}

static void stream_buffer(void)
{
	CHECK(setvbuf(stdout, kept_block(), _IOFBF, 1000) == 0);
}

static void environment(void)
{
	CHECK(putenv(memcpy(kept_block(), "PATH=", sizeof("PATH="))) == 0);
}

static void *return_block(void *unused)
{
	(void)unused;
	lose_block();
	return kept_block();
}

/* What the ended thread has left on its stack does not count, but its result does. */
static void unjoined_thread(void)
{
	pthread_t thread;
	clockid_t clock;
	CHECK(pthread_create(&thread, NULL, return_block, NULL) == 0);
	while (pthread_getcpuclockid(thread, &clock) == 0)
		usleep(1000);
	exit(0);
}

static void *exit_after_main(void *main_thread)
{
	void *volatile local = kept_block();
	CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
	lose_block();
	wipe_traces();
	exit(!local);
}

static void ended_main_thread(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, exit_after_main, (void *)pthread_self()) == 0);
	pthread_exit(NULL);
}

static void end_here(int unused)
{
	(void)unused;
	lose_block();
	wipe_traces();
	_exit(0);
}

static NOINLINE void end_on_signal_stack(void *memory)
{
	void *volatile local = kept_block();
	struct sigaction action = { .sa_handler = end_here, .sa_flags = SA_ONSTACK };
	CHECK(sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = STACK_BYTES }, NULL) == 0);
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
	raise(SIGUSR1);
	KEEP(local);
}

static void mapped_signal_stack(void)
{
	end_on_signal_stack((void *)map(STACK_BYTES, MAP_PRIVATE));
}

/* The frame with the pointer is below the stack pointer then. */
static void local_signal_stack(void)
{
	char memory[STACK_BYTES];
	end_on_signal_stack(memory);
}

/* Only the kernel knows of the block. */
static void unused_signal_stack(void)
{
	CHECK(sigaltstack(&(stack_t){ .ss_sp = calloc(1, STACK_BYTES), .ss_size = STACK_BYTES },
			  NULL) == 0);
}

static NOINLINE void end_on_fiber(void *memory)
{
	static ucontext_t context, suspended;
	void *volatile local = kept_block();
	CHECK(getcontext(&context) == 0);
	context.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = STACK_BYTES };
	makecontext(&context, (void (*)(void))end_here, 1, 0);
	swapcontext(&suspended, &context);
	KEEP(local);
}

static void mapped_fiber(void)
{
	end_on_fiber((void *)map(STACK_BYTES, MAP_PRIVATE | MAP_STACK));
}

/* Several threads share the reading of so much memory, and may divide it at any page. */
static void across_pages(void)
{
	enum {
		SIZE = 8 << 20,
		SMALLEST_PAGE = 4096
	};
	char *const places[] = { (char *)map(SIZE, MAP_PRIVATE),
				 global = aligned_alloc(PAGE, SIZE) };
	for (size_t i = 0; i < 2; i++) {
		for (size_t at = SMALLEST_PAGE; at < SIZE; at += SMALLEST_PAGE) {
			void **first = calloc(2, sizeof(*first));
			*first = kept_block();
			memcpy(places[i] + at - 3, &first, sizeof(first));
		}
	}
}

static void local_fiber(void)
{
	char memory[STACK_BYTES];
	end_on_fiber(memory);
}

static void whole_page(void)
{
	void **page = global = pvalloc(100);
	page[400] = kept_block();
}

/* glibc's pointer to the rest looks like one of its pointers to the header of a free chunk. */
static void rest_of_strtok(void)
{
	char *text = memset(kept_block(), 'a', 995);
	text[991] = ',';
	KEEP(strtok(text, ","));
}

/* The pool's memory is kept only through one of its blocks. The block of 77 bytes is the pool's. */
static void pool(void)
{
	char *memory = calloc(1, 4096);
	heaptrace_report_alloc(memory + 64, 64);
	heaptrace_report_alloc(memory + 256, 77);
	global = memory + 64;
	*(void **)(memory + 1024) = kept_block();
	wipe_traces();
	exit(0);
}

/* With arm64's memory tagging, malloc's own blocks have such addresses. */
static void tagged_blocks(void)
{
	const uintptr_t tag = (uintptr_t)0x0b << 56;
	char *memory = calloc(1, 4096);
	heaptrace_report_alloc((void *)((uintptr_t)(memory + 64) | tag), 64);
	heaptrace_report_alloc((void *)((uintptr_t)(memory + 256) | tag), 77);
	global = (void *)((uintptr_t)(memory + 64) | tag);
	*(void **)(memory + 64) = kept_block();
	wipe_traces();
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(own_mapping),
		SCENARIO(shared_mapping),
		SCENARIO(read_only_mapping),
		SCENARIO(large_reservation),
		SCENARIO(own_break),
		SCENARIO(tagged_pointer),
		SCENARIO(tagged_blocks),
		SCENARIO(packed_pointers),
		SCENARIO(shifted_integers),
		SCENARIO(across_pages),
		SCENARIO(slack),
		SCENARIO(epoll_set),
		SCENARIO(thread_key),
		SCENARIO(stream_buffer),
		SCENARIO(environment),
		SCENARIO(unjoined_thread),
		SCENARIO(ended_main_thread),
		SCENARIO(mapped_signal_stack),
		SCENARIO(local_signal_stack),
		SCENARIO(unused_signal_stack),
		SCENARIO(mapped_fiber),
		SCENARIO(local_fiber),
		SCENARIO(whole_page),
		SCENARIO(rest_of_strtok),
		SCENARIO(pool),
		{ 0 },
	};
	CHECK(argc == 2);
	find_scenario(scenarios, argv[1])->run();
	/* These stay in the frame that exit() then reuses. */
	void *volatile stale[32];
	for (size_t i = 0; i < sizeof(stale) / sizeof(*stale); i++)
		stale[i] = i ? stale[0] : calloc(1, 77);
	return 0;
}
