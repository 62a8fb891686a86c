/*
 * For a plugin that has jemalloc in it. While the loader relocates the plugin, this puts a
 * breakpoint into own_valloc, as a debugger would. Nothing calls that function.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

extern __attribute__((visibility("hidden"))) unsigned char own_valloc[];

/* The C library cannot be called yet. */
static void protect(uintptr_t page, long protection)
{
	long number = SYS_mprotect;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(page), "S"(2 * 4096), "d"(protection)
			 : "rcx", "r11", "memory");
}

static void nothing(void)
{
}

static __attribute__((used)) void (*resolve(void))(void)
{
	uintptr_t page = (uintptr_t)own_valloc & -4096;
	protect(page, PROT_READ | PROT_WRITE | PROT_EXEC);
	own_valloc[0] = 0xcc;
	protect(page, PROT_READ | PROT_EXEC);
	return nothing;
}

static void resolved(void) __attribute__((ifunc("resolve")));
void (*const volatile forces_resolution)(void) = resolved;
