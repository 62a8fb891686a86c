/* The calls that start a thread. Each has the new thread run a few lines of ours first. */
#include "preload/shim/record/threads.h"
#include "preload/shim/base/private_heap.h"
#include "preload/shim/base/real.h"
#include "preload/shim/record/notes.h"
#include "preload/shim/record/thread_stacks.h"

struct thread_start {
	void *(*routine)(void *);
	void *argument;
	uint32_t id;
	bool has_supplied_stack;
};

/* Not inlined, so that run_thread() stays simple enough for its tail call. */
static __attribute__((noinline)) void begin_thread(uint32_t id, bool has_supplied_stack)
{
	struct ht_shim_scope scope = ht_enter_shim();
	ht_threads_begin_new(id, has_supplied_stack);
	ht_leave_shim(scope);
}

static void *run_thread(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;
	/* The private heap is a root for the scan for leaks. */
	((volatile struct thread_start *)argument)->argument = NULL;
	ht_private_free(argument);
	begin_thread(start.id, start.has_supplied_stack);
	/* A tail call, so that no frame of ours stays on the stack. */
	return start.routine(start.argument);
}

/* Returns NULL if the thread is to run without our knowing. */
static struct thread_start *announce_spawn(void *(*routine)(void *), void *argument,
					   const pthread_attr_t *attributes, ht_caller caller)
{
	struct thread_start *start = ht_is_traced() ? ht_private_alloc(sizeof(*start)) : NULL;
	if (!start)
		return NULL;
	*start = (struct thread_start){ routine, argument, ht_new_thread_id(),
					ht_thread_stack_is_supplied(attributes) };
	struct ht_thread_note note = { .thread = start->id };
	ht_record_note(HT_NOTE_SPAWN, &note, sizeof(note), &caller);
	return start;
}

HT_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			     void *(*routine)(void *), void *argument)
{
	struct thread_start *start = announce_spawn(routine, argument, attributes, HT_CALLER());
	if (!start)
		return ht_real.pthread_create(thread, attributes, routine, argument);
	int error = ht_real.pthread_create(thread, attributes, run_thread, start);
	if (error)
		ht_private_free(start);
	return error;
}

/* It does not go through pthread_create. The routine's int passes through run_thread untouched. */
HT_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
	struct thread_start *start = announce_spawn((void *)routine, argument, NULL, HT_CALLER());
	if (!start)
		return ht_real.thrd_create(thread, routine, argument);
	int result = ht_real.thrd_create(thread, (void *)run_thread, start);
	if (result != thrd_success)
		ht_private_free(start);
	return result;
}
