/* Stands in for the kernel, and for those parts of the product that no scenario is about. */
#include "tests/ordering/prelude.h"

#include <linux/membarrier.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "preload/shim/base/real.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/transport/waiting.h"
#include "preload/shim/unwind/stack_cache.h"
#include "preload/writer/base/failure.h"
#include "preload/writer/base/limits.h"
#include "preload/writer/base/tables.h"
#include "preload/writer/heap/stack_tree.h"
#include "tests/ordering/weak_memory.h"

struct ht_thread_state thread_states[THREADS];
struct ht_process ht_process;
struct ht_real ht_real;
struct ht_settings ht_settings;
bool ht_watches_for_forks;

/* Each thread has memory of its own to hand out, so that an allocation orders nothing. */
void *ht_allocate_table(size_t size)
{
	static _Alignas(HT_CACHE_LINE) char memory[THREADS][8 << 20];
	static size_t used[THREADS];
	char *start = memory[current_thread()] + used[current_thread()];
	used[current_thread()] += (size + HT_CACHE_LINE - 1) & -(size_t)HT_CACHE_LINE;
	return start;
}

/* It leaves no room to spare, so that the writer's bounds are put to the test. */
bool ht_array_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
	char **items = items_pointer, *grown = ht_allocate_table(wanted * item_size);
	for (size_t i = 0; i < *capacity * item_size; i++)
		grown[i] = (*items)[i];
	*items = grown;
	*capacity = wanted;
	return true;
}

long ht_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
	(void)c, (void)d, (void)e, (void)f;
	if (number == SYS_membarrier && a == MEMBARRIER_CMD_PRIVATE_EXPEDITED)
		run_membarrier();
	if (number == SYS_memfd_create)
		return memfd_create("model", 0);
	if (number == SYS_MAP)
		return (long)ht_allocate_table((size_t)b);
	return number == SYS_mremap ? -1 : 0;
}

/* The writer finds each ring at the shim's address. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	(void)address, (void)size, (void)protection, (void)flags, (void)fd;
	return (char *)ht_control + offset;
}

/* The writer's one use of this is to wake a thread. */
long syscall(long number, ...)
{
	va_list rest;
	va_start(rest, number);
	wake_sleepers(va_arg(rest, void *));
	va_end(rest);
	return 0;
}

void ht_futex_wake(_Atomic uint32_t *word)
{
	wake_sleepers(word);
}

bool ht_wait_for_writer(struct ht_writer_wait *wait, _Atomic uint32_t *word, uint32_t expected)
{
	(void)wait;
	wait_on_futex(word, expected);
	return true;
}

void ht_lock(struct ht_lock *lock)
{
	while (atomic_exchange_explicit(&lock->word, 1, memory_order_acquire))
		wait_on_futex(&lock->word, 1);
}

void ht_unlock(struct ht_lock *lock)
{
	atomic_store_explicit(&lock->word, 0, memory_order_release);
	wake_sleepers(&lock->word);
}

void ht_fail_for_damage(void)
{
	expect(false, "the writer finds a ring damaged");
	__builtin_unreachable();
}

unsigned ht_usable_cores(void)
{
	return 1;
}

bool ht_image_at(const void *address, struct ht_image *image)
{
	(void)address, (void)image;
	return true;
}

bool ht_image_is_c_library(const struct ht_image *image)
{
	(void)image;
	return false;
}

ht_signal_mask ht_block_signals(void)
{
	return (ht_signal_mask){ 0 };
}

void ht_restore_signals(ht_signal_mask previous)
{
	(void)previous;
}

void ht_stack_reset(struct ht_stack_cache *stack)
{
	(void)stack;
}

void ht_stack_definitions_print(struct ht_stack_definitions *definitions, struct ht_output *output)
{
	(void)definitions, (void)output;
}
