#include "preload/shim/unwind/plain_unwind.h"

#include <dlfcn.h>
#include <execinfo.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/state.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/unwind/libunwind_locks.h"
#include "preload/shim/unwind/modules.h"

#define QUOTE(name) #name
#define SYMBOL_NAME(name) QUOTE(name)

#ifdef __x86_64__ /* Here unw_getcontext is a function of the library, and the types agree. */
#define GET_CONTEXT(context) getcontext(context)
#else
#define GET_CONTEXT(context) (void)unw_getcontext(context)
#endif

enum {
	SIDE_STACK_BYTES = 64 << 10,
	OWN_FRAMES = 16,
	CAPACITY = HT_MAX_FRAMES + 1 + OWN_FRAMES
};

/* Found by dlsym. If we linked to libunwind, its _Unwind_* functions would displace libgcc's. */
static struct {
	__typeof__(unw_backtrace) *backtrace;
	__typeof__(unw_init_local) *init_local;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get_reg;
	__typeof__(unw_flush_cache) *flush_cache;
	unw_addr_space_t *local_space;
} unwind;

static _Atomic uint32_t unloads, unloads_flushed;

static struct ht_code libgcc; /* Empty unless it takes libunwind's place. */

static const char *load_libgcc(void)
{
	struct ht_image image;
	void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL), *address;
	if (!library || !ht_image_at(dlsym(library, "_Unwind_Backtrace"), &image))
		return "verifying stacks needs libgcc_s.so.1 (install it)";
	libgcc = ht_code_of(&image.info);
	backtrace(&address, 1); /* The first call goes through the loader. */
	return NULL;
}

const char *ht_plain_unwind_init(bool by_libgcc)
{
	libgcc = (struct ht_code){ 0 };
	if (by_libgcc)
		return load_libgcc();
	if (unwind.local_space)
		return NULL;
	void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return dlerror();
	if (!(unwind.backtrace = dlsym(library, SYMBOL_NAME(unw_backtrace))) ||
	    !(unwind.init_local = dlsym(library, SYMBOL_NAME(unw_init_local))) ||
	    !(unwind.step = dlsym(library, SYMBOL_NAME(unw_step))) ||
	    !(unwind.get_reg = dlsym(library, SYMBOL_NAME(unw_get_reg))) ||
	    !(unwind.flush_cache = dlsym(library, SYMBOL_NAME(unw_flush_cache))) ||
	    !(unwind.local_space = dlsym(library, SYMBOL_NAME(unw_local_addr_space))))
		return dlerror();
	ht_libunwind_locks_redirect(unwind.step);
	/* Its first use of a thread-local variable takes a lock of the loader's, so do that now. */
	void *address;
	unwind.backtrace(&address, 1);
	return NULL;
}

void ht_plain_unwind_reset_in_child(bool may_be_interrupted)
{
	(void)may_be_interrupted;
	if (!ht_libunwind_locks_release_in_child())
		return;
	struct ht_shim_scope scope = ht_enter_shim();
	unwind.flush_cache(*unwind.local_space, 0, 0);
	ht_leave_shim(scope);
}

void ht_plain_unwind_note_unload(void)
{
	unloads++;
}

bool ht_plain_unwind_saw_unload(struct ht_stack_cache *stack)
{
	uint32_t seen = stack->unloads_seen;
	stack->unloads_seen = unloads;
	return seen != stack->unloads_seen;
}

struct plain_trace {
	uintptr_t *addresses;
	size_t count;
};

static void trace_by_steps(struct plain_trace *trace)
{
	uint32_t current = unloads;
	if (unloads_flushed != current) {
		unwind.flush_cache(*unwind.local_space, 0, 0);
		unloads_flushed = current;
	}

	unw_context_t context;
	unw_cursor_t cursor;
	GET_CONTEXT(&context);
	if (unwind.init_local(&cursor, &context) != 0)
		return;
	unw_word_t ip;
	while (trace->count < CAPACITY && unwind.step(&cursor) > 0 &&
	       unwind.get_reg(&cursor, UNW_REG_IP, &ip) == 0 && ip)
		trace->addresses[trace->count++] = ip;
}

static void run_trace(void *argument)
{
	struct plain_trace *trace = argument;
	if (libgcc.end)
		trace->count = (size_t)backtrace((void **)trace->addresses, CAPACITY);
	else if (unloads) /* Nothing flushes the cache of the much faster unw_backtrace. */
		trace_by_steps(trace);
	else
		trace->count = (size_t)unwind.backtrace((void **)trace->addresses, CAPACITY);
}

/* libgcc trusts every address, and allocates under its lock. */
bool ht_plain_unwind_is_safe(struct ht_stack_cache *stack, ht_caller caller)
{
	return !libgcc.end || (ht_stack_frames(stack)[1].ip != ht_marker_frame(HT_CUT_UNREADABLE) &&
			       !ht_code_holds(&libgcc, ht_caller_ip(caller)));
}

size_t ht_plain_unwind(struct ht_stack_cache *stack, ht_caller caller)
{
	struct plain_trace trace = { stack->addresses, 0 };
	struct ht_shim_scope scope = ht_enter_shim();
	if (!stack->side_stack)
		stack->side_stack = ht_map(SIDE_STACK_BYTES);
	if (stack->side_stack && !ht_libunwind_locks_are_held())
		ht_call_on_stack(&trace, run_trace, stack->side_stack + SIDE_STACK_BYTES);
	ht_leave_shim(scope);

	/* The first frames are the shim's own. The stack begins at the hook's caller. */
	for (size_t own = 0; own < trace.count; own++) {
		/* On arm64, some releases of unw_backtrace give every return address minus 1. */
		uintptr_t shortfall = ht_caller_ip(caller) - stack->addresses[own];
		if (shortfall > 1)
			continue;
		size_t count = trace.count - own;
		for (size_t i = 0; i < count; i++)
			stack->addresses[i] = stack->addresses[own + i] + shortfall;
		ht_modules_cover(stack->addresses, count);
		/* Where libunwind fails on arm64, it takes the link register again, and stops. */
		if (HT_HAS_LINK_REGISTER && !libgcc.end && count > 1 && trace.count < CAPACITY &&
		    stack->addresses[count - 1] == stack->addresses[count - 2])
			stack->addresses[count - 1] = ht_marker_frame(HT_CUT_UNEXPLAINED);
		return count;
	}
	stack->addresses[0] = ht_caller_ip(caller);
	stack->addresses[1] = ht_marker_frame(HT_CUT_UNEXPLAINED);
	return 2;
}

bool ht_plain_unwind_around(const void *local, struct ht_plain_frame frames[static 3])
{
	if (!unwind.local_space || ht_libunwind_locks_are_held())
		return false;
	struct ht_shim_scope scope = ht_enter_shim();
	unw_context_t context;
	unw_cursor_t cursor;
	GET_CONTEXT(&context);
	size_t callers = 0;
	frames[0] = (struct ht_plain_frame){ 0 };
	bool can_step = unwind.init_local(&cursor, &context) == 0;
	for (size_t steps = 0; can_step && callers < 2 && steps < OWN_FRAMES; steps++) {
		unw_word_t ip, sp;
		if (unwind.step(&cursor) <= 0 || unwind.get_reg(&cursor, UNW_REG_IP, &ip) != 0 ||
		    unwind.get_reg(&cursor, UNW_REG_SP, &sp) != 0)
			break;
		callers += sp > (uintptr_t)local;
		frames[callers] = (struct ht_plain_frame){ ip, sp };
	}
	ht_leave_shim(scope);
	return callers == 2;
}
