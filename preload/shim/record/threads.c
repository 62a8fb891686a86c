#include "preload/shim/record/threads.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include "preload/shim/base/filters.h"
#include "preload/shim/base/real.h"
#include "preload/shim/record/sampling.h"
#include "preload/shim/record/thread_stacks.h"

enum {
	MAIN_THREAD = 1,
	/* glibc keeps the values of this many keys in the thread itself, and allocates for more. */
	KEYS_WITHOUT_MALLOC = 32
};

extern void *__libc_stack_end;

static _Atomic uint32_t last_thread_id = MAIN_THREAD;
static pthread_key_t end_key;
static bool has_end_key;
static struct ht_stack_bounds forking_thread_stack;

uint32_t ht_new_thread_id(void)
{
	return ++last_thread_id;
}

/*
 * The destructor of end_key. glibc repeats the destructors for a few rounds while values remain, so
 * ours sets its value again until the last round. By then the program's own have run.
 */
static void end_thread(void *value)
{
	uintptr_t round = (uintptr_t)value;
	if (round < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(end_key, (void *)(round + 1));
		return;
	}
	if (!ht_is_traced())
		return;
	ht_thread_stack_end();
	struct ht_thread_note note = { .thread = ht_self.id };
	ht_syscall(SYS_prctl, PR_GET_NAME, note.name);
	struct ht_buffer_user user;
	struct ht_buffer *buffer = ht_threads_rejoin() ? ht_threads_enter_buffer(&user) : NULL;
	if (buffer) {
		ht_buffer_write_note(buffer, HT_NOTE_THREAD_END, &note, sizeof(note), NULL);
		ht_buffer_leave(buffer);
	}
	ht_buffer_end_thread();
}

static void watch_for_end(void)
{
	if (has_end_key)
		pthread_setspecific(end_key, (void *)1);
}

void ht_threads_init(void)
{
	has_end_key = has_end_key || pthread_key_create(&end_key, end_thread) == 0;
	watch_for_end();
}

void ht_threads_begin_main(void)
{
	/* The kernel keeps other mappings at least the stack's limit away from its top. */
	const size_t largest = 1 << 30;
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_STACK, &limit);
	size_t size = limit.rlim_cur < largest ? limit.rlim_cur : largest;
	uintptr_t top = (uintptr_t)__libc_stack_end;
	ht_buffer_begin_thread(MAIN_THREAD, (struct ht_stack_bounds){ top - size, size });
	ht_thread_stack_begin_main();
}

static struct ht_stack_bounds stack_from_descriptor(void);

void ht_threads_begin_new(uint32_t id, bool has_supplied_stack)
{
	struct ht_stack_bounds stack =
		has_supplied_stack ? (struct ht_stack_bounds){ 0 } : stack_from_descriptor();
	/*
	 * Asking calls realloc, so it is the last resort if that is the program's own. jemalloc may
	 * hold its lock until this thread ends, and ThreadSanitizer does not know the thread yet.
	 */
	bool may_ask = (ht_session.sees_loader || (!stack.size && !ht_has_thread_sanitizer)) &&
		       ht_may_call(SYS_sched_getaffinity);
	pthread_attr_t attributes;
	if (may_ask && pthread_getattr_np(pthread_self(), &attributes) == 0) {
		void *low;
		size_t size;
		pthread_attr_getstack(&attributes, &low, &size);
		pthread_attr_destroy(&attributes);
		stack = (struct ht_stack_bounds){ (uintptr_t)low, size };
	}
	if (ht_is_traced()) {
		ht_buffer_begin_thread(id, stack);
		ht_thread_stack_begin(ht_own_stack_bounds(), has_supplied_stack);
	}
	watch_for_end();
}

/*
 * The calling thread's stack, if glibc made it. pthread_getattr_np would allocate, and take a lock
 * that the interrupted code may hold. But glibc puts its thread descriptor at the top of the stack,
 * so we search that for an address and a size that describe a range ending just above it. The
 * next word is the size of the guard at its start. On arm64 the thread-local storage lies above
 * the descriptor, so there the range may end further up, but must begin on a page.
 */
static struct ht_stack_bounds stack_from_descriptor(void)
{
	enum {
		SEARCHED_WORDS = 256, /* The descriptor is larger in every release. */
		SMALLEST_STACK = 16 << 10,
		FARTHEST_END = HT_HAS_LINK_REGISTER ? 64 << 20 : 8 << 10,
		ALIGNMENT = HT_HAS_LINK_REGISTER ? 4096 : 1
	};
	uintptr_t self = (uintptr_t)pthread_self();
	const uintptr_t *words = (const uintptr_t *)self;
	for (size_t i = 0; HT_HAS_FAST_WALK && i < SEARCHED_WORDS; i++) {
		uintptr_t low = words[i], size = words[i + 1];
		uintptr_t guard = words[i + 2] < size ? words[i + 2] : 0;
		if (low > size && low < self && size >= SMALLEST_STACK &&
		    low + size - self < FARTHEST_END && low % ALIGNMENT == 0)
			return (struct ht_stack_bounds){ low + guard, size - guard };
	}
	return (struct ht_stack_bounds){ 0 };
}

static void adopt(void)
{
	struct ht_stack_bounds stack = stack_from_descriptor();
	bool is_main = ht_syscall(SYS_gettid) == ht_session.pid;
	if (is_main && !stack.size)
		ht_threads_begin_main();
	else if (is_main)
		ht_buffer_begin_thread(MAIN_THREAD, stack);
	else
		ht_buffer_begin_thread(ht_self.id ? ht_self.id : ht_new_thread_id(), stack);
	if (ht_session.is_attached)
		ht_thread_stack_begin(stack, false);
	if (has_end_key && end_key < KEYS_WITHOUT_MALLOC && !pthread_getspecific(end_key))
		watch_for_end();
}

HT_COLD struct ht_buffer *ht_threads_enter_buffer_slow(struct ht_buffer_user *user)
{
	if (!ht_is_traced())
		return NULL;
	if (!ht_self.buffer) {
		ht_signal_mask signals = ht_block_signals();
		if (!ht_self.buffer) /* A signal handler may have come first. */
			adopt();
		ht_restore_signals(signals);
	}
	return ht_buffer_enter_any(user);
}

static bool rejoin(void)
{
	if (!ht_buffer_reopen()) {
		if (ht_session_is_connected())
			ht_count_lost_event();
		return false;
	}
	ht_sampling_reset_thread();
	ht_thread_stack_repeat();
	return true;
}

HT_COLD bool ht_threads_rejoin_slow(void)
{
	ht_signal_mask signals = ht_block_signals();
	/* Look again: if a signal handler has just forked, the child has another buffer or none. */
	bool can_record = !ht_buffer_is_stale(ht_self.buffer) || rejoin();
	ht_restore_signals(signals);
	return can_record;
}

void ht_threads_reset_in_child(bool may_be_interrupted)
{
	forking_thread_stack = ht_own_stack_bounds();
	ht_buffers_reset_in_child(may_be_interrupted);
	last_thread_id = MAIN_THREAD;
}

void ht_threads_begin_in_child(void)
{
	ht_buffer_begin_thread(MAIN_THREAD, forking_thread_stack);
}
