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
		     "jmp 1f\n .long %c2\n"
		     "1: lea 0b(%%rip), %%rax\n mov %%rax, (%0)\n"
		     "2: cmpq $0, (%0)\n je %l[forgotten]\n cmpb $0, (%1)\n je 2b\n"
		     "3:"
		     :
		     : "r"(&area->rseq_cs), "r"(&is_set), "i"(RSEQ_SIG)
		     : "rax", "cc", "memory"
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
