#include "preload/shim/mappings/redirect.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/mappings/calls.h"
#include "preload/shim/mappings/notes.h"
#include "preload/shim/patch/patch.h"
#include "preload/shim/transport/channel.h"

enum {
	SEARCHED_BYTES = 192,
	ENTRY_BYTES = 16, /* The longest patch that other libraries write. */
	BREAKPOINT = 0xcc,
	NO_OPERATION = 0x90,
};

#define INDEX(name) INDEX_OF_##name,
enum {
	HT_PAGE_FUNCTIONS(INDEX) FUNCTION_COUNT
};

/* The start of a function, and what it held once we had made our changes. */
struct watched_entry {
	void *function;
	uint8_t code[ENTRY_BYTES];
};

extern void *__curbrk;

static struct ht_code libc_code;
static struct watched_entry libc_entries[FUNCTION_COUNT], hook_entries[FUNCTION_COUNT];
static bool is_watching;
static HT_THREAD_LOCAL bool is_passing_to_hook;

static long checked(long result)
{
	if (!ht_failed(result))
		return result;
	errno = (int)-result;
	return -1;
}

static void *bare_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)checked(
		ht_program_syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

static int bare_munmap(void *address, size_t size)
{
	return (int)checked(ht_program_syscall(SYS_munmap, address, size));
}

static void *bare_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = va_arg(rest, void *);
	va_end(rest);
	return (void *)checked(ht_program_syscall(SYS_mremap, old, old_size, size, flags, wanted));
}

static int bare_mprotect(void *address, size_t size, int protection)
{
	return (int)checked(ht_program_syscall(SYS_mprotect, address, size, protection));
}

static int bare_madvise(void *address, size_t size, int advice)
{
	return (int)checked(ht_program_syscall(SYS_madvise, address, size, advice));
}

static int bare_brk(void *end)
{
	__curbrk = (void *)ht_program_syscall(SYS_brk, end);
	return (uintptr_t)__curbrk < (uintptr_t)end ? (int)checked(-ENOMEM) : 0;
}

static bool is_overwritten(const struct watched_entry *entry)
{
	const uint8_t *code = entry->function;
	if (memcmp(code, entry->code, ENTRY_BYTES) == 0)
		return false;
	for (size_t i = 0; i < ENTRY_BYTES; i++)
		if (code[i] != entry->code[i] && code[i] != BREAKPOINT &&
		    entry->code[i] != BREAKPOINT)
			return true;
	return false;
}

/* This runs at every call that we do see, such as the mprotect after a patch, and at the exit. */
__attribute__((destructor)) static void check_entries(void)
{
	if (!is_watching || !ht_pages_are_recorded() || ht_control->pages.is_overwritten)
		return;
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		if (is_overwritten(&libc_entries[i]) || is_overwritten(&hook_entries[i]))
			ht_control->pages.is_overwritten = true;
}

static struct ht_page_origin origin_of(ht_caller caller)
{
	return (struct ht_page_origin){ caller, ht_code_holds(&libc_code, ht_caller_ip(caller)) };
}

/*
 * A library that takes the address of munmap gets our exported hook. If it has overwritten that, it
 * meant to overwrite glibc's function, and expects the calls that arrive here.
 */
static bool belongs_to_patcher(size_t index)
{
	check_entries();
	return !is_passing_to_hook && is_overwritten(&hook_entries[index]);
}

/* The empty statement prevents a tail call, which would give up the caller's frame. */
#define REPLACE(name, ...)                                                                      \
	({                                                                                      \
		__typeof__(bare_##name(__VA_ARGS__)) result;                                    \
		if (ht_is_forwarding_pages) {                                                   \
			result = bare_##name(__VA_ARGS__);                                      \
		} else if (belongs_to_patcher(INDEX_OF_##name)) {                               \
			__typeof__(bare_##name) *hook = hook_entries[INDEX_OF_##name].function; \
			is_passing_to_hook = true;                                              \
			result = hook(__VA_ARGS__);                                             \
			is_passing_to_hook = false;                                             \
		} else {                                                                        \
			result = ht_traced_##name(bare_##name, origin_of(HT_CALLER()),          \
						  __VA_ARGS__);                                 \
		}                                                                               \
		__asm__ volatile("");                                                           \
		result;                                                                         \
	})

static void *new_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return REPLACE(mmap, address, size, protection, flags, fd, offset);
}

static int new_munmap(void *address, size_t size)
{
	return REPLACE(munmap, address, size);
}

static void *new_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted)
{
	return REPLACE(mremap, old, old_size, size, flags,
		       flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? wanted : NULL);
}

static int new_mprotect(void *address, size_t size, int protection)
{
	return REPLACE(mprotect, address, size, protection);
}

static int new_madvise(void *address, size_t size, int advice)
{
	return REPLACE(madvise, address, size, advice);
}

static int new_brk(void *end)
{
	return REPLACE(brk, end);
}

#define DESCRIPTION(name) { #name, SYS_##name, bare_##name },
static const struct redirected_function {
	const char *name;
	uint8_t system_call;
	void *bare;
} functions[] = { HT_PAGE_FUNCTIONS(DESCRIPTION) };

#define REPLACEMENT(name) new_##name,
static HT_THREAD_LOCAL void *volatile replacements[] = { HT_PAGE_FUNCTIONS(REPLACEMENT) };

/*
 * jmp *%fs:offset, through a thread-local variable. It is one instruction, so the unwind table
 * stays right. Unlike a jump relative to rip, it also works in the copy that a later patcher may
 * make of a function's first instructions in order to call the original.
 */
struct __attribute__((packed)) movable_jump {
	uint8_t through_fs[4];
	int32_t offset;
	uint8_t padding[ENTRY_BYTES - 8]; /* So that such a patcher can decode what follows. */
};

static struct movable_jump jump_through(void *volatile const *variable)
{
	uintptr_t thread_pointer;
	__asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
	struct movable_jump jump = { .through_fs = { 0x64, 0xff, 0x24, 0x25 },
				     .offset = (int32_t)((uintptr_t)variable - thread_pointer) };
	memset(jump.padding, NO_OPERATION, sizeof(jump.padding));
	return jump;
}

/*
 * Where the jump may go. An endbr64 stays, and so does a first instruction that loads the system
 * call's number, which is just the room that a patcher needs for a near jump. The address is NULL
 * unless the function loads that number, and if it begins with another tool's jump or a debugger's
 * breakpoint.
 */
static struct ht_code_patch place_jump(uint8_t *function, uint8_t system_call,
				       const struct movable_jump *jump)
{
	static const uint8_t landing_pad[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const uint8_t load_number[] = { 0xb8, system_call, 0, 0, 0 };
	const uint8_t *load =
		function ? memmem(function, SEARCHED_BYTES, load_number, sizeof(load_number))
			 : NULL;
	if (!load)
		return (struct ht_code_patch){ 0 };
	uint8_t *place = function;
	if (memcmp(place, landing_pad, sizeof(landing_pad)) == 0)
		place += sizeof(landing_pad);
	bool is_jump = place[0] == 0xe9 || place[0] == 0xff ||
		       ((place[0] & 0xfe) == 0x48 && (place[1] & 0xf8) == 0xb8) ||
		       memcmp(place, jump->through_fs, sizeof(jump->through_fs)) == 0;
	if (is_jump || place[0] == BREAKPOINT || function[0] == BREAKPOINT)
		return (struct ht_code_patch){ 0 };
	size_t kept = load == place ? sizeof(load_number) : 0;
	return (struct ht_code_patch){ place + kept, jump, sizeof(*jump) - kept };
}

static void watch(struct watched_entry *entry, void *function)
{
	entry->function = function;
	memcpy(entry->code, function, ENTRY_BYTES);
}

bool ht_redirect_libc(void *const hooks[])
{
	void *libc = __libc_single_threaded ? ht_open_c_library() : NULL;
	uint8_t *originals[FUNCTION_COUNT];
	struct movable_jump jumps[FUNCTION_COUNT];
	struct ht_code_patch patches[FUNCTION_COUNT];
	for (size_t i = 0; i < FUNCTION_COUNT; i++) {
		originals[i] = libc ? dlsym(libc, functions[i].name) : NULL;
		jumps[i] = jump_through(&replacements[i]);
		patches[i] = place_jump(originals[i], functions[i].system_call, &jumps[i]);
		if (!patches[i].address)
			return false;
	}
	struct ht_image image;
	if (!ht_image_at(originals[0], &image))
		return false;
	libc_code = ht_code_of(&image.info);
	if (!ht_patch_code(patches, FUNCTION_COUNT))
		return false;
	for (size_t i = 0; i < FUNCTION_COUNT; i++) {
		watch(&libc_entries[i], originals[i]);
		watch(&hook_entries[i], hooks[i]);
	}
	is_watching = true;
	return true;
}

void *ht_redirect_shortcut(const void *function)
{
	check_entries();
	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		if (libc_entries[i].function == function)
			return is_overwritten(&libc_entries[i]) ? NULL : functions[i].bare;
	return NULL;
}
