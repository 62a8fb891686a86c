#include "tests/ordering/weak_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/ordering/explorer.h"

#define SITE ((uintptr_t)__builtin_return_address(0))

enum {
	CAPACITY = 1 << 16,
	MOST_SITES = 256
};

/* For each thread, the last of its steps that happened before. Steps are counted from 1. */
struct vector_clock {
	uint32_t of[THREADS];
};

struct past_store {
	struct past_store *earlier;
	uint64_t value;
	bool is_seq_cst;
	struct vector_clock released;
	struct vector_clock first_seen; /* The step at which each thread made or read it, or 0. */
};

/* What is known of the variable that begins at an address. */
struct memory_cell {
	void *address;
	size_t atomic_size; /* 0 for a plain one. */
	unsigned users;	    /* A bit for each rival that has touched it, in any execution. */
	bool is_written;

	unsigned long execution; /* The rest is of this one. */
	struct past_store *newest;
	struct vector_clock reads, writes;
};

static struct memory_cell cells[CAPACITY];
static struct past_store stores[CAPACITY];
static struct {
	char *address;
	char byte;
} overwritten[CAPACITY];
static size_t cell_count, store_count, overwritten_count;
static unsigned long execution;
/* The call for a plain store comes before the store, so its value is fetched later. */
static struct memory_cell *unfetched[MOST_SITES];
static size_t unfetched_count;

static struct thread_view {
	struct vector_clock now;
	struct vector_clock at_release_fence;
	struct vector_clock for_acquire_fence;
} views[THREADS];
static struct vector_clock of_full_fences;

static struct atomic_site {
	uintptr_t address;
	const char *kind;
	bool is_weakened;
} sites[MOST_SITES];
static int weakened_order;

static size_t take(size_t *count, size_t capacity)
{
	if (*count == capacity)
		abort();
	return (*count)++;
}

static struct atomic_site *site_at(uintptr_t address)
{
	struct atomic_site *site = &sites[address % MOST_SITES];
	while (site->address && site->address != address)
		site = &sites[(site - sites + 1) % MOST_SITES];
	site->address = address;
	return site;
}

void weaken(uintptr_t site, int order)
{
	site_at(site)->is_weakened = true;
	weakened_order = order;
}

void print_sites(void)
{
	for (const struct atomic_site *site = sites; site < sites + MOST_SITES; site++)
		if (site->kind)
			printf("%zx %s\n", (size_t)site->address, site->kind);
}

static int order_at(uintptr_t address, const char *kind, int order)
{
	struct atomic_site *site = site_at(address);
	site->kind = kind;
	return site->is_weakened ? weakened_order : order;
}

static bool acquires(int order)
{
	return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE;
}

static bool releases(int order)
{
	return order >= __ATOMIC_RELEASE;
}

static void join(struct vector_clock *clock, struct vector_clock other)
{
	for (unsigned i = 0; i < THREADS; i++)
		if (other.of[i] > clock->of[i])
			clock->of[i] = other.of[i];
}

static struct thread_view *own_view(void)
{
	return &views[current_thread()];
}

static uint32_t *own_step(void)
{
	return &own_view()->now.of[current_thread()];
}

static struct memory_cell *cell_at(const void *address)
{
	size_t index = (uintptr_t)address * 0x9e3779b1u >> 16;
	while (cells[index % CAPACITY].address && cells[index % CAPACITY].address != address)
		index++;
	struct memory_cell *cell = &cells[index % CAPACITY];
	if (!cell->address)
		take(&cell_count, CAPACITY / 2);
	cell->address = (void *)address;
	if (cell->execution != execution)
		*cell = (struct memory_cell){ cell->address, cell->atomic_size, cell->users,
					      cell->is_written, .execution = execution };
	return cell;
}

static void keep_for_undoing(void *address, size_t size)
{
	for (char *at = address; at < (char *)address + size; at++) {
		size_t index = take(&overwritten_count, CAPACITY);
		overwritten[index].address = at;
		overwritten[index].byte = *at;
	}
}

void undo_execution(void)
{
	for (; overwritten_count; overwritten_count--)
		*overwritten[overwritten_count - 1].address =
			overwritten[overwritten_count - 1].byte;
	execution++;
	store_count = unfetched_count = 0;
	of_full_fences = (struct vector_clock){ 0 };
	for (unsigned i = 0; i < THREADS; i++) {
		views[i] = (struct thread_view){ 0 };
		views[i].now.of[i] = 1;
	}
}

/* These two assume a little-endian processor. */
static uint64_t peek(const void *address, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, address, size);
	return value;
}

static void poke(void *address, size_t size, uint64_t value)
{
	memcpy(address, &value, size);
}

void allow_races(const void *word, size_t size)
{
	struct memory_cell *cell = cell_at(word);
	if (!cell->atomic_size)
		start_afresh();
	cell->atomic_size = size;
}

static bool is_shared(const struct memory_cell *cell)
{
	return cell->is_written && cell->users & (cell->users - 1);
}

/* Every access to an atomic word begins here. Returns whether rivals share the word. */
static bool touch(struct memory_cell *cell, bool writes)
{
	for (; unfetched_count; unfetched_count--) {
		struct memory_cell *written = unfetched[unfetched_count - 1];
		written->newest->value = peek(written->address, written->atomic_size);
	}
	if (!cell->newest) {
		cell->newest = &stores[take(&store_count, CAPACITY)];
		*cell->newest =
			(struct past_store){ .value = peek(cell->address, cell->atomic_size) };
	}
	bool was_shared = is_shared(cell);
	if (current_thread() < RIVALS) {
		cell->users |= 1u << current_thread();
		cell->is_written |= writes;
	}
	if (is_shared(cell) != was_shared)
		start_afresh();
	return is_shared(cell);
}

static struct memory_cell *begin_atomic(const void *address, size_t size, bool writes)
{
	allow_races(address, size);
	struct memory_cell *cell = cell_at(address);
	if (touch(cell, writes))
		allow_preemption();
	touch(cell, writes);
	return cell;
}

static uint64_t observe(struct past_store *store, int order)
{
	struct thread_view *view = own_view();
	if (!store->first_seen.of[current_thread()])
		store->first_seen.of[current_thread()] = *own_step();
	join(acquires(order) ? &view->now : &view->for_acquire_fence, store->released);
	return store->value;
}

static bool hides_earlier_stores(const struct past_store *store, int order)
{
	for (unsigned i = 0; i < THREADS; i++)
		if (store->first_seen.of[i] && store->first_seen.of[i] <= own_view()->now.of[i])
			return true;
	return !store->earlier || (store->is_seq_cst && order == __ATOMIC_SEQ_CST);
}

static uint64_t load(const struct memory_cell *cell, int order)
{
	struct past_store *store = cell->newest;
	while (!hides_earlier_stores(store, order) && choose(2))
		store = store->earlier;
	return observe(store, order);
}

static struct past_store *add_store(struct memory_cell *cell, uint64_t value, int order)
{
	struct thread_view *view = own_view();
	struct past_store *store = &stores[take(&store_count, CAPACITY)];
	*store = (struct past_store){ cell->newest, value, order == __ATOMIC_SEQ_CST,
				      .released = releases(order) ? view->now
								  : view->at_release_fence };
	store->first_seen.of[current_thread()] = (*own_step())++;
	return cell->newest = store;
}

/* With `expected`, it changes the word only if it holds that value. */
static uint64_t update(void *address, size_t size, uint64_t operand, char operation,
		       const uint64_t *expected, int order)
{
	struct memory_cell *cell = is_modelled(address) ? begin_atomic(address, size, true) : NULL;
	uint64_t old = cell ? observe(cell->newest, order) : peek(address, size);
	uint64_t value = operation == '+'   ? old + operand
			 : operation == '|' ? old | operand
					    : operand;
	if (expected && old != *expected)
		return old;
	if (!cell) {
		poke(address, size, value);
		return old;
	}
	/* It carries on whatever the store that it replaces has released. */
	struct past_store *store = add_store(cell, peek(&value, size), order);
	join(&store->released, store->earlier->released);
	return old;
}

#define DEFINE_UPDATE(bits, type, name, operation)                                      \
	type __tsan_atomic##bits##_##name(volatile void *word, type value, int order)   \
	{                                                                               \
		return (type)update((void *)word, sizeof(type), value, operation, NULL, \
				    order_at(SITE, "update", order));                   \
	}

#define DEFINE_ATOMICS(bits, type)                                                                \
	type __tsan_atomic##bits##_load(const volatile void *word, int order)                     \
	{                                                                                         \
		if (!is_modelled((void *)word))                                                   \
			return (type)peek((void *)word, sizeof(type));                            \
		return (type)load(begin_atomic((void *)word, sizeof(type), false),                \
				  order_at(SITE, "load", order));                                 \
	}                                                                                         \
	void __tsan_atomic##bits##_store(volatile void *word, type value, int order)              \
	{                                                                                         \
		if (is_modelled((void *)word))                                                    \
			add_store(begin_atomic((void *)word, sizeof(type), true), value,          \
				  order_at(SITE, "store", order));                                \
		else                                                                              \
			poke((void *)word, sizeof(type), value);                                  \
	}                                                                                         \
	DEFINE_UPDATE(bits, type, exchange, '=')                                                  \
	DEFINE_UPDATE(bits, type, fetch_add, '+')                                                 \
	DEFINE_UPDATE(bits, type, fetch_or, '|')                                                  \
	bool __tsan_atomic##bits##_compare_exchange_strong(volatile void *word, void *expected,   \
							   type value, int order, int on_failure) \
	{                                                                                         \
		(void)on_failure;                                                                 \
		uint64_t wanted = peek(expected, sizeof(type));                                   \
		uint64_t old = update((void *)word, sizeof(type), value, '=', &wanted,            \
				      order_at(SITE, "update", order));                           \
		poke(expected, sizeof(type), old);                                                \
		return old == wanted;                                                             \
	}                                                                                         \
	__typeof__(__tsan_atomic##bits##_compare_exchange_strong)                                 \
		__tsan_atomic##bits##_compare_exchange_weak                                       \
		__attribute__((alias("__tsan_atomic" #bits "_compare_exchange_strong")));

DEFINE_ATOMICS(8, uint8_t)
DEFINE_ATOMICS(32, uint32_t)
DEFINE_ATOMICS(64, uint64_t)

void __tsan_atomic_thread_fence(int order)
{
	struct thread_view *view = own_view();
	order = order_at(SITE, "fence", order);
	if (acquires(order))
		join(&view->now, view->for_acquire_fence);
	if (order == __ATOMIC_SEQ_CST) {
		join(&view->now, of_full_fences);
		of_full_fences = view->now;
	}
	if (releases(order))
		view->at_release_fence = view->now;
	++*own_step();
}

void __tsan_atomic_signal_fence(int order)
{
	(void)order;
}

void synchronize_threads(void)
{
	struct vector_clock all = { 0 };
	for (unsigned i = 0; i < THREADS; i++)
		join(&all, views[i].now);
	for (unsigned i = 0; i < THREADS; i++) {
		views[i].now = all;
		views[i].now.of[i]++;
	}
}

void run_membarrier(void)
{
	if (order_at(SITE, "membarrier", __ATOMIC_SEQ_CST) == __ATOMIC_SEQ_CST)
		synchronize_threads();
}

void wait_on_futex(const void *word, uint32_t expected)
{
	struct memory_cell *cell = begin_atomic(word, sizeof(expected), false);
	if (observe(cell->newest, __ATOMIC_RELAXED) == expected)
		sleep_on(word);
}

static bool have_all_happened(struct vector_clock steps)
{
	for (unsigned i = 0; i < THREADS; i++)
		if (steps.of[i] > own_view()->now.of[i])
			return false;
	return true;
}

/* Variables begin only at multiples of `stride`. A whole structure is copied in one step. */
static void access_plainly(char *start, size_t size, size_t stride, bool writes)
{
	if (!is_modelled(start))
		return;
	bool may_preempt = false;
	for (char *at = start; at < start + size; at += stride)
		may_preempt |= cell_at(at)->atomic_size && touch(cell_at(at), writes);
	if (may_preempt)
		allow_preemption();
	for (char *at = start; may_preempt && at < start + size; at += stride)
		if (cell_at(at)->atomic_size)
			touch(cell_at(at), writes);
	if (writes)
		keep_for_undoing(start, size);

	for (char *at = start; at < start + size; at += stride) {
		struct memory_cell *cell = cell_at(at);
		if (!cell->atomic_size) {
			expect(have_all_happened(cell->writes) &&
				       (!writes || have_all_happened(cell->reads)),
			       "a data race");
			(writes ? &cell->writes : &cell->reads)->of[current_thread()] = *own_step();
		} else if (writes) {
			add_store(cell, 0, __ATOMIC_RELAXED);
			unfetched[take(&unfetched_count, MOST_SITES)] = cell;
		} else {
			keep_for_undoing(at, cell->atomic_size);
			poke(at, cell->atomic_size, load(cell, __ATOMIC_RELAXED));
		}
	}
}

#define DEFINE_ACCESSES(size)                               \
	void __tsan_read##size(void *address)               \
	{                                                   \
		access_plainly(address, size, size, false); \
	}                                                   \
	void __tsan_write##size(void *address)              \
	{                                                   \
		access_plainly(address, size, size, true);  \
	}

DEFINE_ACCESSES(1)
DEFINE_ACCESSES(2)
DEFINE_ACCESSES(4)
DEFINE_ACCESSES(8)

void __tsan_read_range(void *address, size_t size)
{
	access_plainly(address, size, 1, false);
}

void __tsan_write_range(void *address, size_t size)
{
	access_plainly(address, size, 1, true);
}

void __tsan_read16(void *address)
{
	access_plainly(address, 16, 1, false);
}

void __tsan_write16(void *address)
{
	access_plainly(address, 16, 1, true);
}

void __tsan_init(void)
{
}
