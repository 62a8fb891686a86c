/*
 * Linked with odd_prologues.S. It steps through calls one instruction at a time. Wherever it finds
 * itself in code that belongs to no module, the signal's handler allocates.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>

#define MARKED_SIZE 55
#include "tests/lib/check.h"

enum {
	TRAP_FLAG = 0x100
};

static void on_step(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	char *ip = (char *)registers[REG_RIP];
	Dl_info module;
	if (!dladdr(ip, &module))
		marked_site();
	/* The allocator has been reached, and the rest is the shim's recording. */
	else if (calls && module.dli_sname && !strncmp(module.dli_sname, "bump_", strlen("bump_")))
		registers[REG_EFL] &= ~TRAP_FLAG;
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
