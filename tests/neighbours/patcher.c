/*
 * usage: patcher FINDING FORWARDING
 *
 * Overwrites munmap with a jump, as memory hooks do, and checks that it then hears of the program's
 * calls and of glibc's own. It finds the function by `dlsym` or by its `address`. It forwards with
 * `syscall`, or through a `copy` of the function's first instructions.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/lib/check.h"

enum {
	PAGE = 4096,
	MAPPED = 8 << 20,
	ALLOCATED = 64 << 20,
	JUMP_BYTES = 13 /* Also the length of munmap's first three instructions. */
};

static volatile size_t unmapped;
static __typeof__(munmap) *original;

static int on_munmap(void *address, size_t size)
{
	unmapped += size;
	return original ? original(address, size) : (int)syscall(SYS_munmap, address, size);
}

/* mov $target, %r11; jmp *%r11 */
static void write_jump(char *place, void *target)
{
	memcpy(place, "\x49\xbb", 2);
	memcpy(place + 2, &target, sizeof(target));
	memcpy(place + 10, "\x41\xff\xe3", 3);
}

static void patch(char *function, int copies)
{
	int any_access = PROT_READ | PROT_WRITE | PROT_EXEC;
	if (memcmp(function, "\xf3\x0f\x1e\xfa", 4) == 0)
		function += 4;
	if (copies) {
		char *copy = mmap(NULL, PAGE, any_access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		memcpy(copy, function, JUMP_BYTES);
		write_jump(copy + JUMP_BYTES, function + JUMP_BYTES);
		original = (void *)copy;
	}
	CHECK(mprotect((void *)((uintptr_t)function & -PAGE), 2 * PAGE, any_access) == 0);
	write_jump(function, on_munmap);
}

__attribute__((noinline)) static void *map_site(void)
{
	return memset(mmap(NULL, MAPPED, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1);
}

__attribute__((noinline)) static void *malloc_site(void)
{
	return memset(malloc(ALLOCATED), 1, 1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	patch(strcmp(argv[1], "dlsym") == 0 ? dlsym(RTLD_DEFAULT, "munmap") : (void *)munmap,
	      strcmp(argv[2], "copy") == 0);
	munmap(map_site(), MAPPED);
	CHECK(unmapped == MAPPED);
	void *volatile block = malloc_site();
	free(block);
	CHECK(unmapped == MAPPED + ALLOCATED + PAGE);
}
