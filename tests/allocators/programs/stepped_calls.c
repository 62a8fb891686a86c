/*
 * Linked with odd_prologues.S. It steps through calls one instruction at a time. At each, from a
 * call's detour on to the function itself, the signal's handler allocates.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>

#define MARKED_SIZE 55
#include "tests/lib/check.h"

enum {
	TRAP_FLAG = 0x100
};

/*
 * A call passes through its detour twice: on the way to the shim, and from there to the function.
 */
static void on_step(int number, siginfo_t *info, void *context)
{
	static int was_in_detour, passes;
	(void)number, (void)info;
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	Dl_info module;
	int is_in_detour = !dladdr((void *)registers[REG_RIP], &module);
	if (is_in_detour || passes % 2)
		marked_site();
	if (was_in_detour && !is_in_detour && ++passes % 2 == 0)
		registers[REG_EFL] &= ~TRAP_FLAG;
	was_in_detour = is_in_detour;
}

#define STEP(call)                                                                              \
	do {                                                                                    \
		__asm__ volatile("pushf; orl %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory"); \
		void *block = call;                                                             \
		KEEP(block);                                                                    \
	} while (0)

NOINLINE void stepping(void)
{
	void *volatile none = NULL;
	STEP(malloc(10));
	STEP(calloc(10, 10));
	STEP(realloc(none, 10));
	STEP(memalign(64, 10));
}

int main(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	stepping();
	printf("%lu\n", calls);
	return 0;
}
