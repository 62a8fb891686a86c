#include "preload/shim/leaks/scanning.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "preload/shim/base/own_memory.h"
#include "preload/shim/base/private_heap.h"
#include "preload/shim/base/session.h"
#include "preload/shim/base/settings.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/transport/channel.h"
#include "preload/shim/transport/waiting.h"

#ifdef __x86_64__
#include "preload/shim/unwind/fast/rules.h"
#endif

/* glibc exports both for its own sanitizers and debuggers. */
static void measure_thread_storage(struct ht_scan_hints *hints)
{
	const uint32_t *descriptor_bytes = ht_program_symbol("_thread_db_sizeof_pthread");
	void (*get_static_tls)(size_t *, size_t *) = ht_program_symbol("_dl_get_tls_static_info");
	size_t size = 0, alignment = 0;
	if (get_static_tls)
		get_static_tls(&size, &alignment);
	hints->static_tls_bytes = (uint32_t)(size + alignment);
	hints->descriptor_bytes = descriptor_bytes ? *descriptor_bytes + (uint32_t)alignment : 0;
	ht_forget_loader_errors();
}

static uintptr_t fiber_return_address(void)
{
#if defined(__x86_64__) || defined(__aarch64__)
	static ucontext_t context;
	static uintptr_t stack[32];
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, abort, 0);
#endif
#if defined(__x86_64__)
	return *(const uintptr_t *)context.uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
	return context.uc_mcontext.regs[30]; /* The fiber's first function saves it. */
#else
	return 0;
#endif
}

void ht_scanning_examine_module(const struct ht_image *image)
{
	static const char *const bypasses[] = { "__libc_malloc", "__libc_calloc", "__libc_realloc",
						"__libc_memalign" };
	struct ht_scan_hints *hints = &ht_control->scan.hints;
	hints->uses_slack |= ht_image_imports(image, "malloc_usable_size");
	hints->uses_pvalloc |= ht_image_imports(image, "pvalloc");
	for (size_t i = 0; i < HT_COUNT(bypasses); i++)
		hints->has_unseen_glibc_calls |= ht_image_imports(image, bypasses[i]);
}

void ht_scanning_add_allocator(const struct ht_image *image)
{
	struct ht_scan_hints *hints = &ht_control->scan.hints;
	struct ht_address_span code = { UINT64_MAX, 0 };
	for (size_t i = 0; i < ht_segment_count(&image->info); i++) {
		struct ht_segment segment = ht_segment_at(&image->info, i);
		if (segment.type == PT_LOAD && segment.flags & PF_X)
			code = (struct ht_address_span){ MIN(code.start, segment.start),
							 segment.start + segment.size };
	}
	if (hints->known_allocator_count < HT_MAX_KNOWN_ALLOCATORS)
		hints->known_allocators[hints->known_allocator_count++] = code;
}

void ht_scanning_start(void)
{
	if (ht_settings.leaks == HT_LEAKS_NEVER || ht_settings.sample_bytes ||
	    !ht_session_is_connected())
		return;
	struct ht_scan_hints *hints = &ht_control->scan.hints;
	measure_thread_storage(hints);
	hints->fiber_return_address = fiber_return_address();
	hints->private_heap.start = (uintptr_t)ht_private_heap;
	hints->private_heap.end = (uintptr_t)ht_private_heap + sizeof(ht_private_heap);
	ht_own_memory_list_allocators(hints->early_heaps);
	/* Under Yama only an ancestor may look. Doing this first lets the program overrule it. */
	ht_syscall(SYS_prctl, PR_SET_PTRACER, ht_control->writer_pid);
}

static __attribute__((noinline)) uintptr_t below_callers_frame(void)
{
	return (uintptr_t)__builtin_frame_address(0);
}

/* If the frames cannot be unwound, they stay among the roots. */
static HT_INLINE void describe_caller(struct ht_scan_caller *caller, unsigned skipped_frames)
{
	__builtin_unwind_init(); /* Saves the preserved registers in this frame. */
	caller->stack_pointer = below_callers_frame();
	caller->thread_pointer = (uintptr_t)__builtin_thread_pointer();
	memset(caller->registers, 0, sizeof(caller->registers));
#ifdef __x86_64__
	uintptr_t registers[HT_REGISTERS] = { 0 };
	_Static_assert(sizeof(registers) == sizeof(caller->registers), "all registers are sent");
	ht_capture_registers(registers);
	if (ht_unwind_registers(registers, skipped_frames + 1)) {
		memcpy(caller->registers, registers, sizeof(registers));
		caller->stack_pointer = registers[HT_SP];
	}
#else
	(void)skipped_frames;
#endif
}

__attribute__((noinline)) long ht_request_scan(bool is_exiting, unsigned skipped_frames)
{
	/* A thread that scans in a loop must not keep the exit from the lock. */
	if (!ht_is_traced_process() || (ht_session.finishing && !is_exiting))
		return -1;
	/* The lock also blocks signals, so no handler changes the heap meanwhile. */
	ht_lock(&ht_process.scan_lock);
	struct ht_scan_control *scan = &ht_control->scan;
	describe_caller(&scan->caller, skipped_frames);
	scan->caller.is_exiting = is_exiting;
	scan->caller.tid = (int32_t)ht_syscall(SYS_gettid);
	bool is_valid = ht_ask_writer(&scan->from_shim.request) && scan->from_shim.result.is_valid;
	long bytes = is_valid ? (long)scan->from_shim.result.unreachable_bytes : -1;
	scan->caller.tid = 0;
	ht_unlock(&ht_process.scan_lock);
	return bytes;
}

void ht_scanning_wait_before_exec(void)
{
	while (ht_is_traced_process() && ht_control->scan.is_stopping && ht_writer_is_alive())
		ht_futex_wait(&ht_control->scan.is_stopping, true, HT_SLEEP_MS);
}
