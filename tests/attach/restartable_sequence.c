/*
 * Spins in a restartable sequence until SIGUSR1 comes. An injected call must restart the sequence,
 * as any other interruption does.
 */
#include <signal.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

#include "tests/attach/handshake.h"

/* The kernel clears rseq_cs when it restarts the sequence, so inside it the field is never 0. */
static void sequence(void)
{
	signal(SIGUSR1, set);
	say('r');
#ifdef RSEQ_SIG
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	__asm__ goto(".pushsection .data\n .balign 32\n"
		     "0: .long 0, 0\n .quad 2f, 3f - 2f, 1f\n .popsection\n"
#ifdef __x86_64__
		     "jmp 1f\n .long %c2\n"
		     "1: lea 0b(%%rip), %%rax\n mov %%rax, (%0)\n"
		     "2: cmpq $0, (%0)\n je %l[forgotten]\n cmpb $0, (%1)\n je 2b\n"
#define SCRATCH "rax"
#else
		     "b 1f\n .long %c2\n"
		     "1: adrp x9, 0b\n add x9, x9, :lo12:0b\n str x9, [%0]\n"
		     "2: ldr x9, [%0]\n cbz x9, %l[forgotten]\n ldrb w9, [%1]\n cbz w9, 2b\n"
#define SCRATCH "x9"
#endif
		     "3:"
		     :
		     : "r"(&area->rseq_cs), "r"(&is_set), "i"((long)RSEQ_SIG)
		     : SCRATCH, "cc", "memory"
		     : forgotten);
	return;
forgotten:
	CHECK(!"the sequence went on");
#endif
	await_set();
}

int main(void)
{
	return run_attachable(sequence);
}
