#include "preload/shim/mappings/redirect.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/mappings/calls.h"
#include "preload/shim/mappings/entry_jump.h"
#include "preload/shim/mappings/notes.h"
#include "preload/shim/patch/patch.h"
#include "preload/shim/transport/channel.h"

#define INDEX(name) INDEX_OF_##name,
enum {
	HT_PAGE_FUNCTIONS(INDEX) FUNCTION_COUNT
};

/* The start of a function, and what it held once we had made our changes. */
struct watched_entry {
	void *function;
	uint8_t code[HT_ENTRY_BYTES];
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
	return memcmp(entry->function, entry->code, HT_ENTRY_BYTES) != 0 &&
	       !ht_differs_by_breakpoints(entry->function, entry->code);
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
/* clang would align an array to 16, and the padding would come out of the reserve for plugins. */
static HT_THREAD_LOCAL _Alignas(void *) void *volatile replacements[] = {
	HT_PAGE_FUNCTIONS(REPLACEMENT)
};

static void watch(struct watched_entry *entry, void *function)
{
	entry->function = function;
	memcpy(entry->code, function, HT_ENTRY_BYTES);
}

bool ht_redirect_libc(void *const hooks[])
{
	void *libc = __libc_single_threaded ? ht_open_c_library() : NULL;
	uint8_t *originals[FUNCTION_COUNT];
	uint8_t jumps[FUNCTION_COUNT][HT_ENTRY_BYTES];
	struct ht_code_patch patches[FUNCTION_COUNT];
	for (size_t i = 0; i < FUNCTION_COUNT; i++) {
		originals[i] = libc ? dlsym(libc, functions[i].name) : NULL;
		if (!originals[i])
			return false;
		patches[i] = ht_entry_jump(originals[i], functions[i].system_call, &replacements[i],
					   jumps[i]);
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
