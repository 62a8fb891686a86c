#include "preload/shim/mappings/redirect_x86_64.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/single_threaded.h>

#include "preload/shim/base/real.h"
#include "preload/shim/elf/image.h"
#include "preload/shim/elf/loader.h"
#include "preload/shim/mappings/calls.h"
#include "preload/shim/patch/patch.h"

enum {
	SEARCHED_BYTES = 192
};

extern void *__curbrk;

static struct ht_code libc_code;

static long checked(long result)
{
	if (!ht_failed(result))
		return result;
	errno = (int)-result;
	return -1;
}

static void *bare_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)checked(ht_syscall(SYS_mmap, address, size, protection, flags, fd, offset));
}

static int bare_munmap(void *address, size_t size)
{
	return (int)checked(ht_syscall(SYS_munmap, address, size));
}

static void *bare_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = va_arg(rest, void *);
	va_end(rest);
	return (void *)checked(ht_syscall(SYS_mremap, old, old_size, size, flags, wanted));
}

static int bare_mprotect(void *address, size_t size, int protection)
{
	return (int)checked(ht_syscall(SYS_mprotect, address, size, protection));
}

static int bare_madvise(void *address, size_t size, int advice)
{
	return (int)checked(ht_syscall(SYS_madvise, address, size, advice));
}

static int bare_brk(void *end)
{
	__curbrk = (void *)ht_syscall(SYS_brk, end);
	return (uintptr_t)__curbrk < (uintptr_t)end ? (int)checked(-ENOMEM) : 0;
}

static struct ht_page_origin origin_of(ht_caller caller)
{
	return (struct ht_page_origin){ caller, ht_code_holds(&libc_code, ht_caller_ip(caller)) };
}

/* The empty statement prevents a tail call, which would give up the caller's frame. */
#define REPLACE(name, ...)                                                              \
	({                                                                              \
		__auto_type result =                                                    \
			ht_is_forwarding_pages                                          \
				? bare_##name(__VA_ARGS__)                              \
				: ht_traced_##name(bare_##name, origin_of(HT_CALLER()), \
						   __VA_ARGS__);                        \
		__asm__ volatile("");                                                   \
		result;                                                                 \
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

#define ENTRY(name)                                                       \
	{                                                                 \
#name, SYS_##name, new_##name, bare_##name, &ht_real.name \
	}
static const struct redirected_function {
	const char *name;
	uint8_t system_call;
	void *replacement;
	void *bare;
	void *next; /* Where the exported hook finds the next definition. */
} entries[] = { ENTRY(mmap),	 ENTRY(munmap),	 ENTRY(mremap),
		ENTRY(mprotect), ENTRY(madvise), ENTRY(brk) };

/*
 * Where the jump may go: after the endbr64, if there is one. Returns NULL unless the function loads
 * that system call's number, and if it begins with another tool's jump or a debugger's breakpoint.
 */
static uint8_t *find_place(uint8_t *function, uint8_t system_call)
{
	static const uint8_t landing_pad[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const uint8_t load_number[] = { 0xb8, system_call, 0, 0, 0 };
	if (!function || !memmem(function, SEARCHED_BYTES, load_number, sizeof(load_number)))
		return NULL;
	uint8_t *place = function;
	if (memcmp(place, landing_pad, sizeof(landing_pad)) == 0)
		place += sizeof(landing_pad);
	bool is_jump = place[0] == 0xe9 || place[0] == 0xff ||
		       ((place[0] & 0xfe) == 0x48 && (place[1] & 0xf8) == 0xb8);
	return is_jump || place[0] == 0xcc || function[0] == 0xcc ? NULL : place;
}

/* jmp *0(%rip), and then its target. It is one instruction, so the unwind table stays right. */
struct __attribute__((packed)) absolute_jump {
	uint8_t through_next_word[6];
	void *target;
};

bool ht_redirect_libc(bool *has_other_interposer)
{
	void *libc = __libc_single_threaded ? ht_open_c_library() : NULL;
	uint8_t *functions[HT_COUNT(entries)];
	struct absolute_jump jumps[HT_COUNT(entries)];
	struct ht_code_patch patches[HT_COUNT(entries)];
	for (size_t i = 0; i < HT_COUNT(entries); i++) {
		functions[i] = libc ? dlsym(libc, entries[i].name) : NULL;
		jumps[i] = (struct absolute_jump){ { 0xff, 0x25 }, entries[i].replacement };
		patches[i] =
			(struct ht_code_patch){ find_place(functions[i], entries[i].system_call),
						&jumps[i], sizeof(jumps[i]) };
		if (!patches[i].address)
			return false;
	}
	struct ht_image image;
	if (!ht_image_at(functions[0], &image))
		return false;
	libc_code = ht_code_of(&image.info);
	if (!ht_patch_code(patches, HT_COUNT(patches)))
		return false;

	/* An exported hook that forwarded to glibc now makes the system call itself. */
	for (size_t i = 0; i < HT_COUNT(entries); i++) {
		if (memcmp(entries[i].next, &functions[i], sizeof(void *)) == 0)
			memcpy(entries[i].next, &entries[i].bare, sizeof(void *));
		else
			*has_other_interposer = true;
	}
	return true;
}
